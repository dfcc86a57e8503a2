"""What a policy asks of its network."""

from torch import Tensor, nn

Memory = dict[str, Tensor]


class Network(nn.Module):
    """Is built from `inputs` (the size of each observation key), `outputs` and its architecture's sizes."""

    remembers = False

    def new_memory(self, count: int) -> Memory:
        """What `step` remembers of `count` environments: all zeros, and each a scalar or (count, ...)."""
        return {}

    def step(self, observation: Tensor, previous_action: Tensor, age: Tensor, memory: Memory) -> Tensor:
        """The (n, outputs) actions of one step, `age` (n,) steps into each episode. Updates `memory` in place."""
        return self(observation)

    def features(self, observation: Tensor) -> Tensor:
        """The observation at about unit size, for a critic to read."""
        return observation
