"""The networks of the paper's PPO baselines, which read `proprio` alone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from tert_gym.checks import check_integer
from tert_zoo.policies.networks.base import Inputs, Memory, Network
from tert_zoo.policies.networks.mirror import Symmetry
from tert_zoo.policies.networks.mlp import mlp
from tert_zoo.policies.networks.scaling import register_scaling, scale

MAX_FRAMES = 256


class StackedNetwork(Network):
    """An MLP on the last `frames` observations, each of which holds the action before it.

    `forward` takes them as SB3's `VecFrameStack` gives them: oldest first, and zeros before the episode's start.
    """

    centre: Tensor
    gain: Tensor

    def __init__(self, inputs: Inputs, outputs: int, frames: int, hidden: Sequence[int], symmetric: bool) -> None:
        super().__init__()
        check_integer("frames", frames, 1, MAX_FRAMES)
        self.frames, self.remembers = frames, frames > 1
        register_scaling(self, layout := inputs.blind_layout(), frames)
        self.layers = mlp([len(self.centre), *hidden, outputs])
        self._symmetry = Symmetry(layout, outputs, symmetric, frames)

    def features(self, observation: Tensor) -> Tensor:
        return scale(observation, self.centre, self.gain)

    def forward(self, observation: Tensor) -> Tensor:
        return self._symmetry.merge(self.layers(self._symmetry.stacked(self.features(observation))).unbind())

    def new_memory(self, count: int) -> Memory:
        return {"frames": self.centre.new_zeros(count, self.frames - 1, len(self.centre) // self.frames)}

    def step(self, observation: Tensor, previous_action: Tensor, age: Tensor, memory: Memory) -> Tensor:
        stack = torch.cat([memory["frames"] * (age > 0)[:, None, None], observation[:, None]], dim=1)
        memory["frames"] = stack[:, 1:]
        return self(stack.flatten(1))


class GruNetwork(Network):
    """A GRU of `memory` units, and then an MLP. A symmetric one keeps a second state, for the mirrored world."""

    remembers = True
    centre: Tensor
    gain: Tensor

    def __init__(self, inputs: Inputs, outputs: int, memory: int, hidden: Sequence[int], symmetric: bool) -> None:
        super().__init__()
        check_integer("memory", memory, 1, 8192)
        register_scaling(self, layout := inputs.blind_layout())
        self.gru = nn.GRU(inputs["proprio"], memory)
        self.layers = mlp([memory, *hidden, outputs])
        self._symmetry = Symmetry(layout, outputs, symmetric)
        self.sides = self._symmetry.count

    def forward(self, observations: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """(steps, n, inputs) within one episode and (sides, n, memory), to (steps, n, outputs) and the last states."""
        remembered, last = self.gru(self._both_sides(observations), states.flatten(0, 1)[None])
        return self._symmetry.merge(self.layers(remembered).chunk(self.sides, dim=1)), last.view_as(states)

    def unroll(self, observations: Tensor, state: Tensor, kept: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """As `forward`, but it gives every step's state, and forgets it where the (steps, n, 1) `kept` is zero."""
        gru, states = self.gru, []
        inputs = functional.linear(self._both_sides(observations), gru.weight_ih_l0, gru.bias_ih_l0)  # type: ignore[arg-type]
        state = state.to(inputs.dtype)
        for step, seen in enumerate(inputs.unflatten(1, (self.sides, -1))):
            if step and kept is not None:
                state = state * kept[step - 1].to(state.dtype)
            recalled = functional.linear(state, gru.weight_hh_l0, gru.bias_hh_l0)  # type: ignore[arg-type]
            (seen_gates, seen_new), (gates, new) = (part.split(2 * gru.hidden_size, -1) for part in (seen, recalled))
            reset, update = (seen_gates + gates).sigmoid().chunk(2, -1)
            states.append(state := torch.lerp(torch.addcmul(seen_new, reset, new).tanh(), state, update))
        every = torch.stack(states)
        return self._symmetry.merge(self.layers(every).unbind(1)), every

    def new_memory(self, count: int) -> Memory:
        return {f"hidden_{side}": self.centre.new_zeros(count, self.gru.hidden_size) for side in range(self.sides)}

    def step(self, observation: Tensor, previous_action: Tensor, age: Tensor, memory: Memory) -> Tensor:
        sides = self._symmetry.sides(scale(observation, self.centre, self.gain))
        for name, side in zip(list(memory), sides, strict=True):
            memory[name] = torch.gru_cell(side, memory[name] * (age > 0)[:, None], *self.gru.parameters())
        return self._symmetry.merge([self.layers(state) for state in memory.values()])

    def _both_sides(self, observations: Tensor) -> Tensor:
        return torch.cat(self._symmetry.sides(scale(observations, self.centre, self.gain)), dim=1)
