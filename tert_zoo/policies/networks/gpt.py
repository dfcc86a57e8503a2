"""The Terrain Transformer: a causal GPT over alternating observation and action tokens.

Step t brings two tokens, the action before it and its observation, and the action is read at the second.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from tert_gym.checks import check_choice, check_integer, check_number
from tert_zoo.policies.networks.base import Memory
from tert_zoo.policies.networks.linear import Linear
from tert_zoo.policies.networks.sequence import SequenceNetwork, dropped, full_precision

Attend = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]

MODES = ("stream", "window")
# Every rotary frequency makes whole turns in this many tokens, so the clock wraps and never loses precision.
_PERIOD = 1024
_OBSERVATION_TOKENS, _NEWEST_TOKEN = slice(1, None, 2), slice(-1, None)


def check_gpt_sizes(mode: str, layers: int, width: int, heads: int, context: int, dropout: float) -> None:
    check_choice("mode", mode, MODES)
    check_integer("layers", layers, 1, 64)
    check_integer("heads", heads, 1, 64)
    check_integer("width", width, 2, 8192)
    check_integer("context", context, 1, _PERIOD // 4)
    check_number("dropout", dropout, 0, 0.9)
    if width % (2 * heads):
        raise ValueError(f"width must be a multiple of twice the {heads} heads, not {width}")


def steps_in_sight(mode: str, layers: int, context: int) -> int:
    """How many observations, the newest included, can affect an action."""
    return context if mode == "window" else layers * (context - 1) + 1


class GPT(SequenceNetwork):
    """`window` has learned positions, and recomputes the last `context` steps at each step, as published.

    `stream` has rotary positions. Each layer attends to the last `context` steps, whose keys and values it caches.
    """

    _rotations: Tensor
    _behind: Tensor
    _pair: Tensor

    def __init__(
        self,
        inputs: Mapping[str, int],
        outputs: int,
        mode: str,
        layers: int,
        width: int,
        heads: int,
        context: int,
        dropout: float,
        targets: int | None = None,
    ) -> None:
        super().__init__(inputs, outputs, targets)
        check_gpt_sizes(mode, layers, width, heads, context, dropout)
        self.mode, self.context, self._heads, self._dropout = mode, context, heads, dropout
        self.embed_observation = Linear(sum(inputs.values()), width)
        self.embed_action = Linear(outputs, width)
        if mode == "window":
            self.positions = nn.Parameter(0.2 * torch.randn(context, width))
        else:
            self.register_buffer("_rotations", _rotary_table(width // heads), persistent=False)
            # The cache is a ring. For a token in each slot, this is how far behind it each slot's content lies.
            slots = torch.arange(2 * context)
            self.register_buffer("_behind", (slots[:, None] - slots) % (2 * context), persistent=False)
        self.register_buffer("_pair", torch.arange(2), persistent=False)
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = Linear(width, targets or outputs)

    def forward(self, observations: Tensor, previous_actions: Tensor, ages: Tensor) -> Tensor:
        if self.mode == "window":
            check_integer("the steps in a window model's sequence", ages.shape[1], 1, self.context)
        return self._sequences(observations, previous_actions, ages, self._dropout if self.training else 0.0)

    def new_memory(self, count: int) -> Memory:
        zeros = partial(torch.zeros, device=self.head.weight.device)
        if self.mode == "window":
            return {
                "observations": zeros(count, self.context, len(self.observation_mean)),
                "previous_actions": zeros(count, self.context, len(self.action_mean)),
            }
        shape = (count, self._heads, 2 * self.context, self.head.in_features // self._heads)
        caches = {f"{part}_{layer}": zeros(shape) for layer in range(len(self.blocks)) for part in ("keys", "values")}
        return caches | {"clock": zeros((), dtype=torch.long)}

    def step(self, observation: Tensor, previous_action: Tensor, age: Tensor, memory: Memory) -> Tensor:
        if self.mode == "stream":
            return self._stream_step(observation, previous_action, age, memory)
        for name, newest in (("observations", observation), ("previous_actions", previous_action)):
            memory[name] = torch.cat([memory[name][:, 1:], newest[:, None]], dim=1)
        steps_back = torch.arange(self.context - 1, -1, -1, device=age.device)
        ages = (age.clamp(max=self.context - 1)[:, None] - steps_back).clamp(min=0)
        return self._sequences(memory["observations"], memory["previous_actions"], ages, 0.0, _NEWEST_TOKEN)[:, 0]

    def attention(self, observations: Tensor, previous_actions: Tensor) -> Tensor:
        """(n, layers, heads, context): how the last step of each sequence weighs the steps up to it, oldest first.

        A step's weight is that of its observation and of the action that followed. Sequences lie within one
        episode, and have `steps_in_sight` steps.
        """
        layers = []

        def record(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
            weights = _weights(queries, keys, mask)[:, :, -1, 1 - 2 * self.context :]
            layers.append(functional.pad(weights, (0, 1)).unflatten(2, (self.context, 2)).sum(dim=3))
            return _attend(queries, keys, values, mask)

        ages = torch.arange(observations.shape[1], device=observations.device).expand(len(observations), -1)
        self._sequences(observations, previous_actions, ages, 0.0, _OBSERVATION_TOKENS, record)
        return torch.stack(layers, dim=1)

    def _sequences(
        self,
        observations: Tensor,
        previous_actions: Tensor,
        ages: Tensor,
        dropout: float,
        read: slice = _OBSERVATION_TOKENS,
        attention: Attend | None = None,
    ) -> Tensor:
        tokens = self._embed(observations, previous_actions)
        index = torch.arange(tokens.shape[1], device=tokens.device)
        rotations = None
        if self.mode == "window":
            tokens = tokens + self.positions[torch.stack([(ages - 1).clamp(min=0), ages], dim=2).flatten(1)]
        else:
            rotations = self._rotations[index % _PERIOD].unbind(1)
        mask = self._mask((index[:, None] - index) % (index.shape[0] + 2 * self.context), ages)
        return self._through_blocks(tokens, rotations, mask, [attention or _attend] * len(self.blocks), dropout, read)

    def _stream_step(self, observation: Tensor, previous_action: Tensor, age: Tensor, memory: Memory) -> Tensor:
        size = 2 * self.context
        now = memory["clock"] + self._pair
        slots = now % size
        mask = self._mask(self._behind.index_select(0, slots), age[:, None])

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
            all_keys = memory[f"keys_{layer}"].index_copy_(2, slots, keys.float())
            all_values = memory[f"values_{layer}"].index_copy_(2, slots, values.float())
            return _attend(queries.float(), all_keys, all_values, mask)

        tokens = self._embed(observation[:, None], previous_action[:, None])
        rotations = self._rotations.index_select(0, now % _PERIOD).unbind(1)
        memory["clock"] = (memory["clock"] + 2) % (size * _PERIOD)
        attends = [partial(attend, layer) for layer in range(len(self.blocks))]
        return self._through_blocks(tokens, rotations, mask, attends, 0.0, _OBSERVATION_TOKENS)[:, 0]

    def _mask(self, behind: Tensor, ages: Tensor) -> Tensor:
        """(n, 1, queries, keys) from the distances back in tokens: 0 within the context and the episode, else -∞."""
        reach = torch.add(self._pair - 1, ages[..., None], alpha=2).clamp(0, 2 * self.context - 2)
        return torch.where(behind <= reach.reshape(ages.shape[0], 1, -1, 1), 0.0, -math.inf)

    def _embed(self, observations: Tensor, previous_actions: Tensor) -> Tensor:
        with full_precision(observations):
            observations, actions = self._normalise(observations, previous_actions)
            return torch.stack([self.embed_action(actions), self.embed_observation(observations)], dim=2).flatten(1, 2)

    def _through_blocks(
        self,
        tokens: Tensor,
        rotations: Sequence[Tensor] | None,
        mask: Tensor,
        attends: Sequence[Attend],
        dropout: float,
        read: slice,
    ) -> Tensor:
        """The outputs at the tokens in `read`, which are all that the last block carries on with."""
        for layer, (block, attend) in enumerate(zip(self.blocks, attends, strict=True), start=1):
            tokens = block(tokens, rotations, mask, attend, dropout, read if layer == len(attends) else None)
        with full_precision(tokens):
            return self._denormalise(self.head(self.norm(tokens)))


class _Block(nn.Module):
    """Attention, then a feed-forward layer."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self._heads = heads
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value = Linear(width, 3 * width)
        self.merge = Linear(width, width)
        self.widen, self.narrow = Linear(width, 4 * width), Linear(4 * width, width)

    def forward(
        self,
        tokens: Tensor,
        rotations: Sequence[Tensor] | None,
        mask: Tensor,
        attend: Attend,
        dropout: float,
        kept: slice | None,
    ) -> Tensor:
        projected = self.query_key_value(self.attention_norm(tokens))
        parts = projected.view(*tokens.shape[:2], 3, self._heads, -1).permute(
            2, 0, 3, 1, 4
        )  # (3, n, heads, tokens, size)
        both, values = parts.split_with_sizes((2, 1))
        queries, keys = (both if rotations is None else _rotate(both, *rotations)).unbind()
        if kept is not None:
            tokens, queries, mask = tokens[:, kept], queries[:, :, kept], mask[:, :, kept]
        attended = attend(queries, keys, values.squeeze(0), mask).transpose(1, 2).flatten(2)
        tokens = tokens + dropped(self.merge(attended), dropout)
        return tokens + dropped(self.narrow(functional.gelu(self.widen(self.feed_norm(tokens)))), dropout)


def _weights(queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    return torch.add(mask.to(keys.dtype), queries @ keys.mT, alpha=keys.shape[-1] ** -0.5).softmax(dim=-1)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """In the precision of its inputs. For so few tokens, torch's fused attention is slower on a CPU."""
    with full_precision(queries):
        return _weights(queries, keys, mask) @ values


def _rotary_table(size: int) -> Tensor:
    """(_PERIOD, 2, size): at each position, the factors of a vector and of the vector with its halves swapped."""
    whole_turns = torch.logspace(0, math.log10(_PERIOD / (2 * math.pi)), size // 2, dtype=torch.float64).round()
    angles = 2 * math.pi / _PERIOD * torch.arange(_PERIOD)[:, None].double() * whole_turns
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([torch.cat([cos, cos], dim=1), torch.cat([-sin, sin], dim=1)], dim=1).float()


def _rotate(vectors: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    if vectors.dtype != cos.dtype:
        cos, sin = cos.to(vectors.dtype), sin.to(vectors.dtype)
    first, second = vectors.chunk(2, dim=-1)
    return torch.addcmul(vectors * cos, torch.cat([second, first], dim=-1), sin)
