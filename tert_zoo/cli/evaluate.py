"""`tert eval`."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from tert_gym.checks import check_choice, check_number
from tert_gym.robot import JOINT_NAMES
from tert_gym.terrain import LEVELS, ROUGH_TERRAINS
from tert_zoo import zoo
from tert_zoo.cli.options import POLICY_HELP, AsJson, Backend, EnvOptions, env_options, gains, path_option
from tert_zoo.cli.output import print_table, progress_bar
from tert_zoo.files import check_writable

if TYPE_CHECKING:
    from tert_zoo.evaluation.comparison import Comparison
    from tert_zoo.evaluation.results import Scores
    from tert_zoo.evaluation.rolldrop import NoiseScores, TrackingScores

# Each test, and its default for `randomize`.
_TESTS = {"standard": "train", "robot": "robot", "noise": "off", "gains": "off", "tracking": "off", "range": "off"}
_ON_TERRAINS = ("standard", "robot")
_MAX_NOISE = 10


def eval_command(
    context: Context,
    policies: Annotated[
        list[str], Argument(metavar="POLICY...", help=f"{POLICY_HELP} Several are compared with the first.")
    ],
    test: Annotated[str, Option(help="standard, robot, range, or Roll-Drop's noise, gains or tracking.")] = "standard",
    backend: Backend = "mujoco",
    randomize: Annotated[
        str | None,
        Option(help="The ranges of friction, mass and gains: train (standard's default), test, off or robot."),
    ] = None,
    terrain: Annotated[
        list[str] | None, Option(help="Only this terrain: ours, your own, or a height map's file. Repeatable.")
    ] = None,
    episodes: Annotated[
        int | None, Option(help="For each terrain and level (20), noise level (100), or gain or command (10).")
    ] = None,
    max_level: Annotated[int | None, Option(min=0, max=LEVELS - 1, help="Only levels up to this.")] = None,
    noise: Annotated[list[float] | None, Option(help="Noise test: only this level, 0.25 for 25%. Repeatable.")] = None,
    seeds: Annotated[str, Option(help="test, or validation for choosing between policies.")] = "test",
    joints: Annotated[bool, Option("--joints", help="Also print each joint's RMS and peak torque.")] = False,
    csv: Annotated[Path | None, path_option("Write or replace this .csv file, with a row for each episode.")] = None,
    report: Annotated[Path | None, path_option("Write or replace this .html page.")] = None,
    env: EnvOptions = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy, or compare several. The standard test is five terrains, ten levels, and 20 episodes of each."""
    from tert_zoo.evaluation import robot, rolldrop
    from tert_zoo.evaluation.comparison import compare

    check_choice("test", test, _TESTS)
    flags = {
        "--terrain": (terrain, _ON_TERRAINS),
        "--max-level": (max_level, _ON_TERRAINS),
        "--joints": (joints or None, _ON_TERRAINS),
        "--csv": (csv, _ON_TERRAINS),
        "--report": (report, _ON_TERRAINS),
        "a second policy": (policies[1:] or None, _ON_TERRAINS),
        "--noise": (noise, ("noise",)),
    }
    for flag, (value, owners) in flags.items():
        if value is not None and test not in owners:
            raise ValueError(f"{flag} belongs to --test {' or '.join(owners)}, not to --test {test}")
    for level in noise or ():
        check_number("--noise, a share such as 0.25 for 25%,", level, 0, _MAX_NOISE)
    own = robot.ROBOT_OPTIONS if test == "robot" else {}
    options = env_options(
        env, **own | {"backend": backend, "randomize": _TESTS[test] if randomize is None else randomize}
    )
    if len(set(policies)) < len(policies):
        raise ValueError(f"{max(policies, key=policies.count)} is named twice; give each policy once")
    for path, suffix in ((csv, ".csv"), (report, ".html")):
        if path is not None:
            check_writable(path, [suffix])
    loaded = {name: zoo.load(name, env_options=gains(options)) for name in policies}
    named: dict[str, Any] = {"policy": policies[0]} if len(policies) == 1 else {"policies": policies}
    method, first = named | {"test": test, "seeds": seeds, "options": options}, loaded[policies[0]]

    scores: Any
    with progress_bar("Evaluating") as progress:
        shared = {"seeds": seeds, "progress": progress, **options}
        if episodes is not None:
            shared["episodes" if test in _ON_TERRAINS else "runs"] = episodes
        if terrain is not None:
            shared["terrains"] = ROUGH_TERRAINS if terrain == ["mixed"] else terrain
        if test in _ON_TERRAINS:
            method["max_level"] = top = LEVELS - 1 if max_level is None else max_level
            comparison = compare(loaded, test, levels=range(top + 1), **shared)
            scores = comparison.scores[policies[0]] if len(policies) == 1 else comparison.scores
            method |= {"differences": comparison.differences} if comparison.differences else {}
        elif test == "noise":
            scores = rolldrop.noise_test(first, noise or rolldrop.NOISE_LEVELS, **shared)
        elif test == "range":
            scores = rolldrop.tracking_test(first, rolldrop.commands_over_range(first), **shared)
        else:
            scores = (rolldrop.gain_test if test == "gains" else rolldrop.tracking_test)(first, **shared)
    if as_json:
        print(json.dumps(method | {"scores": scores}, indent=2, default=asdict))
    elif test in _ON_TERRAINS:
        _print_comparison(comparison, joints)
    elif test == "noise":
        _print_noise(scores)
    else:
        _print_tracking(scores)
    if csv is not None:
        comparison.write_csv(csv)
    if report is not None:
        comparison.write_report(report, shlex.join(["tert", *context.obj]))


def _print_comparison(comparison: "Comparison", joints: bool) -> None:
    from tert_zoo.evaluation.differences import MEASURES

    for name, scores in comparison.scores.items():
        if comparison.differences:
            print(f"\n{name}\n")
        _print_standard(scores)
        if joints:
            _print_joints(scores.get("all") or next(iter(scores.values())))
    for name, differences in comparison.differences.items():
        print(f"\n{name} less {next(iter(comparison.scores))}, with paired 95% confidence intervals\n")
        rows = [
            [terrain, *(format(row[measure], spec) for measure, (_, spec) in MEASURES.items())]
            for terrain, row in differences.items()
        ]
        print_table(["Terrain", *(heading for heading, _ in MEASURES.values())], rows)


def _print_standard(scores: "dict[str, Scores]") -> None:
    rows = [
        [
            name,
            str(row.episodes),
            f"{row.crossed:.1%}",
            "{:.1%}-{:.1%}".format(*row.crossed_interval),
            f"{row.falls:.1%}",
            f"{row.speed:.3f}",
            f"{row.episode_return:.2f}",
            f"{row.smoothness:.2f}",
            f"{row.power:.1f}",
            f"{row.tile_power:.1f}",
        ]
        for name, row in scores.items()
    ]
    print_table(["Terrain", "N", "Crossed", "95% CI", "Falls", "m/s", "Return", "Smooth", "W", "Tile W"], rows)


def _print_joints(scores: "Scores") -> None:
    torques = zip(JOINT_NAMES, scores.rms_torques, scores.peak_torques, strict=True)
    print()
    print_table(["Joint", "RMS N·m", "Peak N·m"], [[name, f"{rms:.1f}", f"{peak:.1f}"] for name, rms, peak in torques])
    print(f"\nSteps with a target beyond its joint's limits: {scores.beyond_limits:.2%}")


def _print_noise(scores: "list[NoiseScores]") -> None:
    rows = [
        [
            f"{100 * row.noise:g}%",
            str(row.runs),
            f"{row.success:.1%}",
            "{:.1%}-{:.1%}".format(*row.success_interval),
            f"{row.falls:.1%}",
            f"{row.distance:.2f}",
        ]
        for row in scores
    ]
    print_table(["Noise", "N", "Success", "95% CI", "Falls", "Ahead m"], rows)


def _print_tracking(scores: "list[TrackingScores]") -> None:
    columns = {
        "kp": ("kp", "g"),
        "N": ("runs", "d"),
        "Falls": ("falls", ".0%"),
        "Forward err": ("forward_error", ".3f"),
        "Sideways err": ("sideways_error", ".3f"),
        "Yaw err": ("yaw_error", ".3f"),
        "Joint rad/s": ("joint_speed", ".2f"),
        "Height m": ("height", ".3f"),
    }
    if any(row.velocity_error is not None for row in scores):
        columns |= {"Est. m/s err": ("velocity_error", ".3f"), "Est. contact err": ("contact_error", ".1%")}
    rows = [
        [
            ", ".join(f"{value:g}" for value in row.command),
            *("-" if (value := getattr(row, name)) is None else format(value, spec) for name, spec in columns.values()),
        ]
        for row in scores
    ]
    print_table(["Command", *columns], rows)
