"""`tert list`, `play` and `bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from tert_gym.terrain import ROUGH_TERRAINS
from tert_zoo import zoo
from tert_zoo.benchmark.policies import benchmark_policies
from tert_zoo.cli.options import AsJson, Backend, EnvOptions, PolicyName, env_options
from tert_zoo.cli.output import print_table, progress_bar
from tert_zoo.playback import MAX_SECONDS, play


def list_command() -> None:
    """List the policies that ship with the package, with their standard-test scores."""
    rows = []
    for name in zoo.list_policies():
        config = zoo.load(name).config
        scores = config.scores["all"]
        reads = "privileged" if len(config.observation) > 1 else "blind"
        figures = "{crossed:.1%} {speed:.2f} {episode_return:.2f} {power:.1f}".format_map(scores).split()
        rows.append([name, f"{sum(config.input_sizes().values())}, {reads}", str(scores["episodes"]), *figures])
    print_table(["Policy", "Inputs", "Episodes", "Crossed", "Speed m/s", "Return", "Power W"], rows)


def play_command(
    policy: PolicyName,
    terrain: Annotated[str, Option(help=f"{', '.join(ROUGH_TERRAINS)}, mixed, flat or bumps.")] = "stair-down",
    difficulty: Annotated[float, Option(help="0 to 0.9.")] = 0.6,
    video: Annotated[Path | None, Option(help="Write this .gif or .mp4 in place of opening a window.")] = None,
    window: Annotated[bool, Option(help="With --no-window, only print the result.")] = True,
    seconds: Annotated[float, Option(help=f"Up to {MAX_SECONDS}.")] = 20.0,
    seed: int = 0,
    backend: Backend = "mujoco",
    randomize: Annotated[str, Option(help="The ranges of friction, mass and gains: train, test or off.")] = "train",
    env: EnvOptions = None,
) -> None:
    """Watch a policy for one episode."""
    options = env_options(env, backend=backend, randomize=randomize, difficulty=difficulty)
    with progress_bar("Playing") as progress:
        outcome = play(zoo.load(policy), terrain, seed, seconds, window, video, progress, **options)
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
    rounds: Annotated[int, Option(help="Turns of each measurement; the median counts.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Measure the speed of the environments and the Transformers on this machine."""
    from tert_zoo.benchmark.environments import benchmark_environments  # imports MuJoCo

    with progress_bar("Measuring") as progress:
        figures = benchmark_environments(rounds=rounds, progress=lambda done: progress(0.7 * done))
        figures += benchmark_policies(rounds=rounds, progress=lambda done: progress(0.7 + 0.3 * done))
    if as_json:
        print(json.dumps([asdict(figure) for figure in figures], indent=2))
    else:
        rows = [[f.name, f"{f.value:,.{0 if f.value >= 1000 else 1 if f.value >= 2 else 2}f}", f.unit] for f in figures]
        print_table(["Measure", "Value", "Unit"], rows)
