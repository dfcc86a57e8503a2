"""`tert list`, `play` and `bench`."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from tert_gym.checks import check_choice
from tert_gym.terrain import TERRAINS
from tert_zoo import zoo
from tert_zoo.benchmark.figure import Figure
from tert_zoo.cli.options import AsJson, Backend, EnvOptions, PolicyName, env_options, gains, path_option
from tert_zoo.cli.output import print_table, progress_bar
from tert_zoo.files import read_json_object
from tert_zoo.zoo import index


def list_command() -> None:
    """List the zoo's policies, with their standard-test scores."""
    rows = []
    for name in zoo.list_policies():
        if (config := _stored_config(name)) is None:
            rows.append([name, "not downloaded yet", *["-"] * 5])
            continue
        scores, keys = config["scores"]["all"], config["observation"]
        size = len(config["indices"]) if config["indices"] else sum(int(np.prod(shape)) for shape in keys.values())
        figures = "{crossed:.1%} {speed:.2f} {episode_return:.2f} {power:.1f}".format_map(scores).split()
        rows.append([name, f"{size}, {'privileged' if len(keys) > 1 else 'blind'}", str(scores["episodes"]), *figures])
    print_table(["Policy", "Inputs", "Episodes", "Crossed", "Speed m/s", "Return", "Power W"], rows)


def _stored_config(name: str) -> dict[str, Any] | None:
    if index.entries()[name] == index.IN_WHEEL:
        return read_json_object(index.WEIGHTS / name / "config.json")
    try:
        return asdict(zoo.load(name, local_files_only=True).config)
    except FileNotFoundError:
        return None


def play_command(
    policy: PolicyName,
    terrain: Annotated[
        str, Option(help=f"{', '.join(TERRAINS)}, mixed, your own, or a height map's file.")
    ] = "stair-down",
    difficulty: Annotated[float, Option(help="0 to 0.9.")] = 0.6,
    video: Annotated[Path | None, path_option("Write this .gif or .mp4 in place of opening a window.")] = None,
    window: Annotated[bool, Option(help="With --no-window, only print the result.")] = True,
    seconds: Annotated[float, Option(help="Up to 60.")] = 20.0,
    seed: int = 0,
    backend: Backend = "mujoco",
    randomize: Annotated[
        str, Option(help="The ranges of friction, mass and gains: train, test, off or robot.")
    ] = "train",
    env: EnvOptions = None,
) -> None:
    """Watch a policy for one episode."""
    from tert_zoo.evaluation.playback import play

    options = env_options(env, backend=backend, randomize=randomize, difficulty=difficulty)
    loaded = zoo.load(policy, env_options=gains(options))
    with progress_bar("Playing") as progress:
        outcome = play(loaded, terrain, seed, seconds, window, video, progress, **options)
    verdict = "fell" if outcome.fell else "crossed the tile" if outcome.crossed else "did not leave the tile"
    print(f"{policy} on {outcome.terrain}, difficulty {outcome.difficulty:g}: {verdict}")
    print(
        f"{outcome.distance:.1f} m along and {abs(outcome.climb):.2f} m {'up' if outcome.climb > 0 else 'down'} "
        f"in {outcome.seconds:.1f} s, at {outcome.speed:.2f} m/s and {outcome.power:.0f} W; "
        f"return {outcome.episode_return:.2f}"
    )
    if video:
        print(f"Wrote {video}")


def bench_command(
    suite: Annotated[
        list[str] | None,
        Option(help="environments, policies, scale, recipes or sinkage. Repeatable. Default: the first three."),
    ] = None,
    rounds: Annotated[int, Option(min=1, max=1000, help="Rounds of each measurement; the median counts.")] = 20,
    device: Annotated[str, Option(help="Where the networks of the recipes run.")] = "cpu",
    against: Annotated[Path | None, path_option("Time this code beside another clone, such as a release.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure speed and memory on this machine."""
    from tert_zoo.benchmark import environments, policies, recipes, scale, sinkage
    from tert_zoo.benchmark.against import benchmark_against

    suites: dict[str, Callable[[Callable[[float], None]], list[Figure]]] = {
        "environments": lambda progress: environments.benchmark_environments(rounds=rounds, progress=progress),
        "policies": lambda progress: policies.benchmark_policies(rounds=rounds, progress=progress),
        "scale": lambda progress: (
            scale.benchmark_task_code(rounds=rounds)
            + scale.benchmark_peer(rounds=rounds)
            + scale.benchmark_warp(rounds)
        ),
        "recipes": lambda progress: recipes.benchmark_recipes(device, progress),
        "sinkage": lambda progress: sinkage.benchmark_sinkage(),
    }
    chosen, figures = suite or list(suites)[:3], []
    if against is not None:
        suites["against"] = partial(benchmark_against, against, rounds)
        chosen = [*(suite or []), "against"]
    for name in chosen:
        check_choice("suite", name, suites)
    if device != "cpu" and "recipes" not in chosen:
        raise ValueError("--device belongs to --suite recipes; the other suites measure the CPU")
    for name in chosen:
        with progress_bar(f"Measuring {name}") as progress:
            figures += suites[name](progress)
    if as_json:
        print(json.dumps([asdict(figure) for figure in figures], indent=2))
    else:
        rows = [[f.name, f"{f.value:,.{0 if f.value >= 1000 else 1 if f.value >= 2 else 2}f}", f.unit] for f in figures]
        print_table(["Measure", "Value", "Unit"], rows)
