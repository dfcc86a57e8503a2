"""What a policy asks of its network."""

from collections.abc import Mapping

from torch import Tensor, nn

from tert_gym.observations import Layout

Memory = dict[str, Tensor]


class Inputs(dict[str, int]):
    """The size of each key that a network reads. `layouts` has the terms of each key that the environment can give."""

    def __init__(self, sizes: Mapping[str, int], layouts: Mapping[str, Layout]) -> None:
        super().__init__(sizes)
        self._layouts = layouts

    def layout(self) -> Layout:
        """Their terms, end to end, for a network that needs to know them."""
        known = {key: layout.size for key, layout in self._layouts.items()}
        if not self.items() <= known.items():
            raise ValueError(f"this network cannot read {dict(self)}; its keys and sizes must be among {known}")
        if len(self) == 1:
            return self._layouts[next(iter(self))]
        return Layout({f"{key}/{name}": term for key in self for name, term in self._layouts[key].items()})

    def blind_layout(self) -> Layout:
        if list(self) != ["proprio"]:
            raise ValueError(f"this network reads 'proprio' alone, not {list(self)}")
        return self.layout()


class Network(nn.Module):
    """Is built from `inputs`, `outputs` and its architecture's sizes."""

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
