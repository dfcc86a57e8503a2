"""Policies from legged_gym and Isaac Lab. Their files look alike, so the origin is decided from evidence."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tert_gym.checks import check_choice
from tert_gym.config import Options
from tert_gym.terrain import make_tile
from tert_zoo.evaluation.episodes import simulate
from tert_zoo.interop.isaac_lab import Params
from tert_zoo.interop.layouts import ORIGINS, SIZES, STOCK_TERMS, Layout, as_policy
from tert_zoo.interop.rsl_rl import PLAIN_EXPORT, WRAPPED_EXPORTS, Actor, read_actor
from tert_zoo.policies import Policy
from tert_zoo.policies.networks.mlp import ACTIVATIONS

_ISAAC_LAB = ["isaac-lab", "isaac-lab-newton"]
# Of `_speed_weight`, which was 0.07 to 0.09 in two files from Isaac Lab and 0.82 to 0.93 in four from legged_gym.
_UNSCALED_BELOW, _SCALED_ABOVE = 0.25, 0.5
_TRIAL_COMMANDS, _TRIAL_ROBOTS, _TRIAL_STEPS = ((0.5, 0, 0), (0.5, 0, 0.6)), 5, 150
_TRIAL_TOLERANCES = (0.25, 0.25, 0.4)  # m/s, m/s, rad/s


def from_rsl_rl(
    path: str | os.PathLike[str],
    origin: str | None = None,
    *,
    activation: str | None = None,
    inputs: Sequence[str] | None = None,
    env_options: Mapping[str, Any] | None = None,
) -> Policy:
    """A zoo policy of an A1 actor from legged_gym or Isaac Lab: an export, or rsl_rl's `model_N.pt`.

    Args:
        path: the file, which may have been saved on a GPU.
        origin: "legged-gym", "isaac-lab" or "isaac-lab-newton". By default it is decided from evidence, and logged.
        activation: of a checkpoint, which does not record it. By default that of `params/agent.yaml`, or "elu".
        inputs: the terms that it reads, in order, such as `["command", "angular_velocity", ...]`. By default those of
            `params/env.yaml`, or the stock 45, 48 or 235 values.
        env_options: override the origin's gains and action limit.
    """
    check_choice("origin", origin, (None, *ORIGINS))
    with _importing(path) as path:
        file = _File(path, activation, inputs, env_options or {}, with_params=origin != "legged-gym")
        return file.detected() if origin is None else file.stated(origin)


def from_legged_gym(path: str | os.PathLike[str], activation: str | None = None) -> Policy:
    """`from_rsl_rl(path, "legged-gym")`, which also refuses a file that shows signs of coming from Isaac Lab."""
    with _importing(path) as path:
        file = _File(path, activation, None, {}, with_params=True)
        origins, evidence = file.evidence()
        if origins and "legged-gym" not in origins:
            raise ValueError(f"it seems to come from Isaac Lab, as {evidence}; use tert_zoo.load")
        return file.stated("legged-gym")


@contextmanager
def _importing(given: str | os.PathLike[str]) -> Iterator[Path]:
    try:
        yield (path := Path(given).expanduser())
    except ValueError as error:
        raise ValueError(f"cannot import {path}: {error}") from None


class _File:
    def __init__(
        self,
        path: Path,
        activation: str | None,
        inputs: Sequence[str] | None,
        env_options: Mapping[str, Any],
        with_params: bool,
    ) -> None:
        check_choice("activation", activation, (None, *ACTIVATIONS))
        for term in inputs or ():
            check_choice("input", term, SIZES)
        self._path, self._activation, self._inputs, self._env_options = path, activation, inputs, env_options
        self._actor, self._params = read_actor(path), Params.beside(path) if with_params else None
        if self._actor.activation is not None and activation not in (None, self._actor.activation[0]):
            raise ValueError(f"its activation is {self._actor.activation[0]!r}, not {activation!r}")
        # Projects order 45 inputs in several ways.
        self._order_is_guessed = self._actor.widths[0] == 45 and inputs is None and self._params is None

    def stated(self, origin: str) -> Policy:
        policy = self._policy(origin)
        if self._order_is_guessed and not _walks(policy):
            raise ValueError(f"it does not walk as a stock {origin} policy. {self._advice()}")
        return policy

    def detected(self) -> Policy:
        if self._params is not None and (other := self._params.other_robot()):
            raise ValueError(f"{self._params.folder} names the robot {other}, which is not an A1. {self._advice()}")
        origins, evidence = self.evidence()
        policies = {origin: self._policy(origin) for origin in origins}
        recorded = self._params is not None or (self._actor.export == PLAIN_EXPORT and origins == ["legged-gym"])
        if len(origins) != 1 or self._order_is_guessed or not recorded:
            policies = {origin: policy for origin, policy in policies.items() if _walks(policy)}
            if len(policies) != 1:
                trial = f", and in a trial it walks as {len(policies)} of {origins}" if origins else ""
                raise ValueError(f"its origin is unclear: {evidence}{trial}. {self._advice()}")
            evidence += ", and it walks as such"
        ((origin, policy),) = policies.items()
        assumed = "" if self._params else f" Assumed: an A1 in that stock task, with {policy.env_options}."
        logging.getLogger(__name__).warning(f"{self._path} is read as {origin}: {evidence}.{assumed}")
        return policy

    def evidence(self) -> tuple[list[str], str]:
        """The origins that are left before any trial, and why."""
        if self._params is not None:
            return self._params.origins(), "Isaac Lab's env.yaml lies beside it"
        ratio, export = _speed_weight(self._actor, self._layout("legged-gym")), self._actor.export
        evidence = f"its joint speeds weigh {ratio:.2f} times its joint angles"
        evidence += "" if export is None else f", and it is a {export}"
        if ratio < _UNSCALED_BELOW:
            return _ISAAC_LAB, evidence
        if export in WRAPPED_EXPORTS:
            return _ISAAC_LAB if ratio < _SCALED_ABOVE else [], evidence
        return ["legged-gym"] if ratio > _SCALED_ABOVE or export == PLAIN_EXPORT else [], evidence

    def _layout(self, origin: str) -> Layout:
        layout, (inputs, *_, outputs) = (
            self._params.layout(origin) if self._params else ORIGINS[origin],
            self._actor.widths,
        )
        terms = list(self._inputs or layout.terms or STOCK_TERMS.get(inputs, ()))
        if sum(SIZES[term] for term in set(terms)) != inputs or len(set(terms)) < len(terms) or outputs != 12:
            expected = f"these are {terms}" if self._inputs or layout.terms else "an A1's has 45, 48 or 235 inputs"
            raise ValueError(f"its actor has {inputs} inputs and {outputs} outputs; {expected}, and 12 outputs")
        scales = dict(ORIGINS[origin].scales) | dict(layout.scales)
        return replace(layout, terms=terms, scales=scales, activation=self._activation or layout.activation)

    def _policy(self, origin: str) -> Policy:
        try:
            policy = as_policy(self._actor, self._layout(origin))
        except (RuntimeError, IndexError) as error:
            raise ValueError(f"its layers do not fit together ({' '.join(str(error).split())})") from None
        config = replace(policy.config.with_env_options(self._env_options), recipe={"origin": origin})
        return Policy.with_weights(config, policy.state_dict())

    def _advice(self) -> str:
        if self._order_is_guessed:
            return "Projects order 45 inputs differently; state this one's with from_rsl_rl(path, origin, inputs=[...])"
        return f"If it is a stock one, say which by writing ORIGIN:{self._path}, with one of {', '.join(ORIGINS)}"


def _speed_weight(actor: Actor, layout: Layout) -> float:
    """The first layer's weights of the joint speeds, over those of the joint angles. It shows the speeds' scale."""
    if not {"joint_velocities", "joint_offsets"} <= set(layout.terms):
        raise ValueError("its origin cannot be told without the joints' angles and speeds among its inputs; state it")
    norms = actor.layers["0.weight"].float().norm(dim=0) * (1 if actor.normaliser is None else actor.normaliser[1])
    return float(norms[layout.columns("joint_velocities")].mean() / norms[layout.columns("joint_offsets")].mean())


def _walks(policy: Policy) -> bool:
    """Whether most of a few robots stay up on level ground, and roughly follow a straight command and a curved one."""
    for command in _TRIAL_COMMANDS:
        options = Options.parse(policy.env_options | {"randomize": "off", "command": command, "threads": 1})
        rngs = [np.random.default_rng(seed) for seed in range(_TRIAL_ROBOTS)]
        velocities, fell = [], np.zeros(_TRIAL_ROBOTS, dtype=bool)
        for result, _ in simulate(policy, options, [make_tile("flat", 0, rng) for rng in rngs], rngs, _TRIAL_STEPS):
            state, fell = result.transition.after, fell | result.terminated
            velocities.append(np.column_stack([state.linear_velocity_b[:, :2], state.angular_velocity_b[:, 2]]))
        errors = np.abs(np.mean(velocities[len(velocities) // 3 :], axis=0) - command)
        if np.mean(~fell & (errors < _TRIAL_TOLERANCES).all(axis=1)) < 0.5:
            return False
    return True
