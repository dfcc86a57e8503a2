"""Running one episode to be watched: in a window, into a video, or for its result alone."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import imageio.v3 as iio
import numpy as np
from PIL import Image

from tert_gym import ENV_IDS
from tert_gym.checks import check_choice, check_integer, check_number
from tert_gym.env import A1Env
from tert_gym.robot import CONTROL_DT
from tert_zoo.evaluation.episodes import options_for
from tert_zoo.files import write_atomically
from tert_zoo.policies import Policy
from tert_zoo.threads import single_torch_thread

_STEPS_PER_FRAME = {".gif": 4, ".mp4": 2}
_GIF_WIDTH, _GIF_COLOURS = 480, 48
MAX_SECONDS = 60


@dataclass(frozen=True)
class Outcome:
    terrain: str
    difficulty: float
    seconds: float
    crossed: bool
    fell: bool
    distance: float  # m from the start, horizontally
    climb: float  # m gained since the robot settled
    speed: float  # m/s
    power: float  # W
    episode_return: float


def play(
    policy: Policy,
    terrain: str = "stair-down",
    seed: int = 0,
    seconds: float = 20.0,
    window: bool = False,
    video: Path | None = None,
    progress: Callable[[float], None] = lambda done: None,
    **env_options: Any,
) -> Outcome:
    check_integer("seed", seed, 0, 2**63)
    check_number("seconds", seconds, CONTROL_DT, MAX_SECONDS)
    stride = 0
    if video is not None:
        check_choice("video type", video.suffix.lower(), _STEPS_PER_FRAME)
        if not video.parent.is_dir():
            raise FileNotFoundError(f"cannot write {video}: the folder {video.parent} does not exist")
        stride = _STEPS_PER_FRAME[video.suffix.lower()]
    steps = round(seconds / CONTROL_DT)
    mode = "rgb_array" if video else "human" if window else None
    options: dict[str, Any] = {"max_episode_steps": -1} | options_for(policy, env_options) | {"render_mode": mode}

    frames: list[Any] = []
    infos, episode_return, state = [], 0.0, None
    with closing(gymnasium.make(ENV_IDS["mixed"], terrain=terrain, **options)) as env, single_torch_thread():
        assert isinstance(env.unwrapped, A1Env)
        observation, first = env.reset(seed=seed)
        for step in range(steps):
            if stride and step % stride == 0:
                frames.append(env.render())
            action, state = policy.predict(observation, state, deterministic=True)
            observation, reward, terminated, truncated, info = env.step(action)
            infos.append(info)
            episode_return += float(reward)
            progress((step + 1) / steps)
            if terminated or truncated or env.unwrapped.viewer.window_closed:
                break
    if video is not None:
        write_atomically(video, _encode(frames, video.suffix.lower(), stride * CONTROL_DT))
    settled = infos[min(25, len(infos) - 1)]
    return Outcome(
        terrain=first["terrain"],
        difficulty=first["difficulty"],
        seconds=len(infos) * CONTROL_DT,
        crossed=info["is_success"],
        fell=terminated,
        distance=float(np.linalg.norm((info["position"] - first["position"])[:2])),
        climb=float(info["position"][2] - settled["position"][2]),
        speed=float(np.mean([step_info["forward_speed"] for step_info in infos])),
        power=float(np.mean([step_info["power"] for step_info in infos])),
        episode_return=episode_return,
    )


def _encode(frames: list[np.ndarray], suffix: str, frame_seconds: float) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"video{suffix}")
        if suffix == ".mp4":
            iio.imwrite(path, frames, fps=1 / frame_seconds, plugin="FFMPEG")
        else:
            height, width, _ = frames[0].shape
            size = _GIF_WIDTH, height * _GIF_WIDTH // width
            images = [Image.fromarray(frame).resize(size, Image.Resampling.BOX) for frame in frames]
            # One undithered palette keeps flat areas the same from frame to frame, and the file small.
            sample = Image.fromarray(np.vstack([np.asarray(image) for image in images[:: len(images) // 12 + 1]]))
            palette = sample.quantize(_GIF_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=3)
            first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
            first.save(path, save_all=True, append_images=rest, duration=round(1000 * frame_seconds), loop=0)
        return path.read_bytes()
