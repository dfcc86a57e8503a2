"""What another project's actor reads and gives, and the zoo policy that acts as it does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from tert_gym.observations import legged_gym, privileged
from tert_gym.observations.scans import SCAN_POINTS
from tert_zoo.interop.rsl_rl import Actor
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.folder import check_weights

SCAN, ACTION = "height_scan", "last_action"
JOINT_TERMS = ("joint_offsets", "joint_velocities", ACTION)
_TERMS = legged_gym.TERMS | {SCAN: privileged.TERMS[SCAN]}
SIZES = {name: term.size for name, term in _TERMS.items()}
OUR_SCALES: dict[str, Any] = {name: term.scale for name, term in _TERMS.items()}
OUR_JOINTS = tuple(range(12))
PHYSX_JOINTS = (0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11)  # all hips, then all thighs, then all calves
SCAN_BY_X = tuple(np.lexsort(SCAN_POINTS.T).tolist())  # x runs fastest
# By the number of inputs.
STOCK_TERMS = {45: tuple(legged_gym.TERMS)[1:], 48: tuple(legged_gym.TERMS), 235: tuple(SIZES)}
_NO_CLIP = 1e6


@dataclass(frozen=True)
class Layout:
    """In our names. The actions come in the order of `last_action`."""

    env_options: Mapping[str, Any]
    scales: Mapping[str, Any]  # what the project multiplies each term by
    orders: Mapping[str, Sequence[int]] = field(default_factory=dict)  # a term's i-th value there is ours at [i]
    terms: Sequence[str] = ()
    activation: str = "elu"
    command_range: Sequence[Sequence[float]] = ((-1.0, 1.0),) * 3

    def columns(self, term: str) -> slice:
        start = sum(SIZES[name] for name in self.terms[: self.terms.index(term)])
        return slice(start, start + SIZES[term])


_LEGGED_GYM = Layout({"kp": 20, "kd": 0.5, "action_limit": 100}, OUR_SCALES)
_NEWTON = Layout({"kp": 25, "kd": 0.5, "action_limit": 100}, dict.fromkeys(SIZES, 1.0), {SCAN: SCAN_BY_X})
ORIGINS = {
    "legged-gym": _LEGGED_GYM,
    "isaac-lab": replace(_NEWTON, orders={SCAN: SCAN_BY_X} | dict.fromkeys(JOINT_TERMS, PHYSX_JOINTS)),
    "isaac-lab-newton": _NEWTON,
}


def as_policy(actor: Actor, layout: Layout) -> Policy:
    """The orders and scales go into the weights, so the result reads our observations and gives our actions."""
    starts = dict(zip(SIZES, np.cumsum([0, *SIZES.values()]).tolist(), strict=False))
    sources = np.concatenate([starts[t] + np.array(layout.orders.get(t, range(SIZES[t]))) for t in layout.terms])
    factors = np.concatenate(
        [np.broadcast_to(np.divide(layout.scales[t], OUR_SCALES[t]), SIZES[t]) for t in layout.terms]
    )
    inputs, outputs = np.argsort(sources), np.argsort(layout.orders.get(ACTION, OUR_JOINTS))
    factor = torch.tensor(factors[inputs], dtype=torch.float32)

    layers, last = {key: tensor.float() for key, tensor in actor.layers.items()}, len(actor.layers) - 2
    layers["0.weight"] = layers["0.weight"][:, inputs] * (factor if actor.normaliser is None else 1)
    for part in ("weight", "bias"):
        layers[f"{last}.{part}"] = layers[f"{last}.{part}"][outputs]
    weights = {f"network.layers.{key}": tensor for key, tensor in layers.items()}
    activation, parameter = actor.activation or (layout.activation, None)
    architecture: dict[str, Any] = {"kind": "mlp", "hidden": actor.widths[1:-1], "activation": activation}
    if parameter is not None:
        architecture["activation_parameter"] = parameter
    if actor.normaliser is not None:
        mean, gain = (part[inputs] for part in actor.normaliser)
        weights |= {"network.centre": mean / factor, "network.gain": gain * factor}
        architecture["input_clip"] = _NO_CLIP
    if actor.log_std is not None:
        weights["log_std"] = actor.log_std.expand(len(outputs))[outputs]
    check_weights(weights)

    observation: dict[str, int | list[int]] = {"proprio": starts[SCAN]}
    observation |= {SCAN: SIZES[SCAN]} if SCAN in layout.terms else {}
    config = PolicyConfig(
        architecture,
        observation,
        env_options=({"privileged": True} if SCAN in layout.terms else {}) | dict(layout.env_options),
        indices=None if set(legged_gym.TERMS) <= set(layout.terms) else sources[inputs].tolist(),
        stochastic=actor.log_std is not None,
        command_range=[list(ends) for ends in layout.command_range],
    )
    return Policy.with_weights(config, weights)
