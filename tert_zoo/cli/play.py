"""`tert play`."""

import re
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tert_gym.config import CAMERAS
from tert_gym.terrain import LEVELS, TERRAINS
from tert_zoo import zoo
from tert_zoo.cli.options import POLICY_HELP, EnvOptions, env_options, gains, given, path_option
from tert_zoo.cli.output import progress_bar

if TYPE_CHECKING:
    from tert_zoo.evaluation.episode_table import Replay

_DEFAULTS = {"terrain": "stair-down", "difficulty": 0.6, "backend": "mujoco", "randomize": "train"}


def play_command(
    policies: Annotated[
        list[str] | None, Argument(metavar="POLICY...", help=f"{POLICY_HELP} --web shows two side by side.")
    ] = None,
    terrain: Annotated[
        str | None, Option(help=f"{', '.join(TERRAINS)}, mixed, your own, or a height map's file. Default: stair-down.")
    ] = None,
    difficulty: Annotated[float | None, Option(help="0 to 0.9. Default: 0.6.")] = None,
    video: Annotated[Path | None, path_option("Write this .gif or .mp4 in place of opening a window.")] = None,
    window: Annotated[bool, Option(help="With --no-window, only print the result.")] = True,
    web: Annotated[bool, Option("--web", help="Serve a page on which to watch and drive it.")] = False,
    host: Annotated[str | None, Option(help="Where --web listens. Default: 127.0.0.1, this machine alone.")] = None,
    port: Annotated[int | None, Option(help="Of --web. Default: 8080. 0 takes any that is free.")] = None,
    camera: Annotated[str | None, Option(help=f"{', '.join(CAMERAS)}.")] = None,
    resolution: Annotated[str | None, Option(metavar="WIDTHxHEIGHT", help="Default: 640x400.")] = None,
    replay: Annotated[Path | None, path_option("Run an episode from this file of `tert eval --csv`.")] = None,
    row: Annotated[int | None, Option(help="Which, by the file's first column.")] = None,
    seconds: Annotated[float | None, Option(help="Up to 60. Default: 20.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    backend: Annotated[str | None, Option(help="mujoco (the default), numba, pybullet, warp or isaacgym.")] = None,
    randomize: Annotated[
        str | None, Option(help="The ranges of friction, mass and gains: train (the default), test, off or robot.")
    ] = None,
    env: EnvOptions = None,
) -> None:
    """Watch a policy, and drive it: in a window, in the browser, or into a video."""
    scene = given(terrain=terrain, difficulty=difficulty, backend=backend, randomize=randomize)
    pictures = given(camera=camera, resolution=resolution and _parse_resolution(resolution))
    names = list(policies or ())
    if web:
        _refuse(pictures | given(video=video, seconds=seconds), "does not go with --web")
    else:
        _refuse(given(host=host, port=port), "belongs to --web")
        if len(names) > 1:
            raise ValueError("only --web shows several policies at once")
    if (replay is None) != (row is None):
        raise ValueError("--replay FILE and --row N go together")
    episode = None
    if replay is not None and row is not None:
        from tert_zoo.evaluation.episode_table import read_replay

        _refuse(scene | given(seed=seed), "does not go with --replay, whose row decides it")
        episode = read_replay(replay, row)
        scene = episode.options | {"terrain": episode.terrain, "difficulty": episode.level / LEVELS}
        names = names or [episode.policy]
        if len(names) > 1:
            raise ValueError("--replay takes one policy at most")
    if not names:
        raise ValueError("name a policy, such as tert-a1; `tert list` shows the zoo's")
    options = env_options(env, **_DEFAULTS | scene | pictures)
    load = partial(zoo.load, env_options=gains(options))
    if web:
        _serve(names, options, seed or 0, episode, load, host or "127.0.0.1", 8080 if port is None else port)
        return

    from tert_zoo.watching.controls import KEYS_HELP
    from tert_zoo.watching.playback import MAX_SECONDS, play

    loaded, seconds = load(names[0]), seconds if seconds is not None else MAX_SECONDS if episode else 20.0
    if window and not video and sys.stdout.isatty():
        print(f"Keys: {KEYS_HELP}, Esc close")
    with progress_bar("Playing") as progress:
        outcome = play(loaded, options.pop("terrain"), seed or 0, seconds, window, video, progress, episode, **options)
    print(f"{names[0]} {outcome}")
    if episode and outcome.ending and names == [episode.policy]:
        otherwise = f"in the test it {episode.ending}. Other options, weights or processors change an episode"
        print(f"It {outcome.ending}{', as in the test' if outcome.ending == episode.ending else f', but {otherwise}'}")
    if video:
        print(f"Wrote {video}")


def _serve(
    names: list[str],
    options: dict[str, Any],
    seed: int,
    episode: "Replay | None",
    load: Callable[[str], Any],
    host: str,
    port: int,
) -> None:
    try:
        from tert_zoo.watching.web import WebViewer
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            '--web needs the extra of that name; in your clone of tert-zoo, run: pip install ".[web]"'
        ) from None
    from tert_zoo.watching.stage import Choice

    choice, offered = Choice(tuple(names[:2]), options, seed, episode), list(dict.fromkeys(names + zoo.list_policies()))
    with closing(WebViewer(choice, offered, load, host, port)) as viewer, suppress(KeyboardInterrupt):
        port = viewer.server.get_port()
        print(f"Open http://{host}:{port} and press Ctrl-C here to stop.")
        if host in ("127.0.0.1", "localhost"):
            print(f"From another computer, first run: ssh -N -L {port}:127.0.0.1:{port} THIS_MACHINE", flush=True)
        else:
            print("Anyone who can reach that address can watch and drive it.", flush=True)
        viewer.run()


def _parse_resolution(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d{1,6})[x×X](\d{1,6})", text.strip())):
        raise ValueError(f"cannot read the resolution {text!r}; write it as WIDTHxHEIGHT, such as 1280x720")
    return int(sides[1]), int(sides[2])


def _refuse(flags: dict[str, Any], why: str) -> None:
    if flags:
        raise ValueError(f"--{next(iter(flags))} {why}")
