"""Networks that treat left and right alike."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tert_gym.checks import check_choice
from tert_gym.observations import Layout
from tert_gym.observations.mirror import JOINTS, join


class Symmetry(nn.Module):
    """Lets a network act in the world and in its mirror, and average the two. If not `enabled`, there is one side."""

    order: Tensor
    sign: Tensor
    joint_order: Tensor
    joint_sign: Tensor

    def __init__(self, layout: Layout, outputs: int, enabled: bool, frames: int = 1) -> None:
        super().__init__()
        check_choice("symmetric", enabled, (False, True))
        self.count = 2 if enabled else 1
        if not enabled:
            return
        if outputs != len(JOINTS.order):
            raise ValueError(f"a symmetric network gives {len(JOINTS.order)} actions, not {outputs}")
        if (mirror := layout.mirror()) is None:
            lacking = [name for name, term in layout.items() if term.mirror is None]
            raise ValueError(f"a symmetric network needs the mirror image of {lacking}; register them with mirror=...")
        for prefix, (order, sign) in (("", join([mirror] * frames)), ("joint_", JOINTS)):
            self.register_buffer(f"{prefix}order", torch.tensor(order), persistent=False)
            self.register_buffer(f"{prefix}sign", torch.tensor(sign, dtype=torch.float32), persistent=False)

    def sides(self, observation: Tensor) -> list[Tensor]:
        return [observation] if self.count == 1 else [observation, _reflect(observation, self.order, self.sign)]

    def stacked(self, observation: Tensor) -> Tensor:
        """The sides along a new first axis, for one pass through the network."""
        if torch.is_autocast_enabled(device := "cpu" if observation.is_cpu else observation.device.type):
            observation = observation.to(torch.get_autocast_dtype(device))  # once, and before the copies
        return torch.stack(self.sides(observation)) if self.count > 1 else observation[None]

    def merge(self, actions: Sequence[Tensor]) -> Tensor:
        if self.count == 1:
            return actions[0]
        return 0.5 * (actions[0] + _reflect(actions[1], self.joint_order, self.joint_sign))


def _reflect(vectors: Tensor, order: Tensor, sign: Tensor) -> Tensor:
    return vectors.gather(-1, order.expand_as(vectors)) * sign.to(vectors.dtype)
