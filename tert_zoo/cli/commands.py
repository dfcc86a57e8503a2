"""`tert list` and `play`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from tert_gym.terrain import TERRAINS
from tert_zoo import zoo
from tert_zoo.cli.options import Backend, EnvOptions, PolicyName, env_options, gains, path_option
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
