"""An episode inside a notebook."""

import base64
import html
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tert_zoo.policies import Policy
from tert_zoo.watching.playback import Outcome, play
from tert_zoo.zoo import load


@dataclass(frozen=True)
class Clip:
    """A notebook shows it as a video with a caption."""

    outcome: Outcome
    mp4: bytes = field(repr=False)

    def _repr_html_(self) -> str:
        source = f"data:video/mp4;base64,{base64.b64encode(self.mp4).decode()}"
        return (
            f'<figure><video src="{source}" controls autoplay loop muted playsinline style="max-width: 100%"></video>'
            f'<figcaption style="white-space: pre-line">{html.escape(str(self.outcome))}</figcaption></figure>'
        )


def show(
    policy: Policy | str, terrain: str = "stair-down", seconds: float = 10.0, seed: int = 0, **env_options: Any
) -> Clip:
    """Film one episode. As a cell's last line, it plays in the notebook, which keeps the video when it is saved.

    Args:
        policy: a policy, or anything that `load` takes.
        seconds: up to 60.
        env_options: such as `difficulty` (0.6 here), `command`, `camera` and `resolution`.
    """
    policy = policy if isinstance(policy, Policy) else load(policy)
    env_options.setdefault("difficulty", 0.6)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clip.mp4")
        return Clip(play(policy, terrain, seed, seconds, video=path, **env_options), path.read_bytes())
