"""RMA's student: the teacher's own actor, on a latent that is estimated from the history."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tert_gym.checks import check_choice, check_integer
from tert_zoo.policies.networks.base import Inputs, Memory, Network
from tert_zoo.policies.networks.gpt import GPT
from tert_zoo.policies.networks.mirror import Symmetry
from tert_zoo.policies.networks.mlp import mlp
from tert_zoo.policies.networks.scaling import register_scaling, scale
from tert_zoo.policies.networks.sequence import SequenceNetwork, full_precision
from tert_zoo.policies.networks.tcn import TCN

ESTIMATORS: dict[str, type[SequenceNetwork]] = {"gpt": GPT, "tcn": TCN}


class LatentNetwork(Network):
    """A symmetric teacher has two latents, of the world and of its mirror, and `estimator` gives both."""

    remembers = True
    centre: Tensor
    gain: Tensor

    def __init__(
        self,
        inputs: Inputs,
        outputs: int,
        estimator: Mapping[str, Any],
        latent: int,
        hidden: Sequence[int],
        symmetric: bool,
        activation: str = "elu",
    ) -> None:
        super().__init__()
        register_scaling(self, layout := inputs.blind_layout())
        check_integer("latent", latent, 1, 8192)
        sizes = dict(estimator)
        check_choice("estimator kind", kind := sizes.pop("kind", None), ESTIMATORS)
        self._symmetry = Symmetry(layout, outputs, symmetric)
        self.estimator = ESTIMATORS[kind](inputs, outputs, **sizes, targets=self._symmetry.count * latent)
        self.body = mlp([inputs["proprio"] + latent, *hidden, outputs], activation)

    def new_memory(self, count: int) -> Memory:
        return self.estimator.new_memory(count)

    def step(self, observation: Tensor, previous_action: Tensor, age: Tensor, memory: Memory) -> Tensor:
        latents = self.estimator.step(observation, previous_action, age, memory).chunk(self._symmetry.count, dim=1)
        with full_precision(age):
            sides = self._symmetry.stacked(scale(observation, self.centre, self.gain))
            return self._symmetry.merge(self.body(torch.cat([sides, torch.stack(latents)], dim=2)).unbind())
