"""The `params/env.yaml` and `params/agent.yaml` that Isaac Lab leaves beside a checkpoint."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from tert_gym import robot
from tert_gym.checks import check_choice
from tert_zoo.files import check_not_lfs_pointer, check_size
from tert_zoo.interop.layouts import ACTION, JOINT_TERMS, ORIGINS, OUR_JOINTS, SCAN, SIZES, Layout
from tert_zoo.policies.networks.mlp import ACTIVATIONS

_MAX_BYTES = 10**6
_JOINTS = [f"{name}_joint" for name in robot.JOINT_NAMES]
# Isaac Lab's functions, and our terms.
_TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "generated_commands": "command",
    "joint_pos_rel": "joint_offsets",
    "joint_vel_rel": "joint_velocities",
    "joint_vel": "joint_velocities",
    "last_action": ACTION,
    "height_scan": SCAN,
}
_ACTIVATION_NAMES = {name: name for name in ACTIVATIONS} | {"lrelu": "leaky-relu", "swish": "silu"}
_UNSET: Any = (None, "null", "", "0", [])


class Params:
    """Every value is read as text, and the tags that name Python objects are ignored."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._env = _read(folder / "env.yaml")
        self._agent = _read(folder / "agent.yaml") if (folder / "agent.yaml").is_file() else {}

    @classmethod
    def beside(cls, path: Path) -> "Params | None":
        """An export lies one folder further down. A shared copy may have the files next to it."""
        folders = [path.parent / "params", path.parent]
        folders += [path.absolute().parent.parent / "params"] if path.absolute().parent.name == "exported" else []
        found = (cls(folder) for folder in folders if (folder / "env.yaml").is_file())
        return next((params for params in found if {"sim", "decimation"} <= params._env.keys()), None)

    def origins(self) -> list[str]:
        """Those that its physics engine allows."""
        sim = self._env["sim"]
        physics = sim.get("physics") or {}
        words = [key for key, value in sim.items() if value not in _UNSET]
        words += [
            value for value in (physics.values() if isinstance(physics, dict) else [physics]) if isinstance(value, str)
        ]
        engines = {"isaac-lab": "physx", "isaac-lab-newton": "newton"}
        return [origin for origin, engine in engines.items() if engine in " ".join(words).lower()] or list(engines)

    def other_robot(self) -> str | None:
        """The file of its robot, if that is not named as an A1's."""
        with suppress(KeyError):
            spawn = self._env["scene"]["robot"]["spawn"]
            name = PurePosixPath(spawn.get("usd_path") or spawn["asset_path"]).name
            return None if "a1" in name.lower() else name
        return None

    def layout(self, origin: str) -> Layout:
        try:
            return self._layout(ORIGINS[origin])
        except (LookupError, TypeError, AttributeError, re.error) as error:
            raise ValueError(
                f"{self.folder / 'env.yaml'} is not laid out as Isaac Lab's velocity task's is ({error!r}); "
                "without that file, the stock task is assumed"
            ) from None
        except ValueError as error:
            raise ValueError(f"by the settings in {self.folder}, {error}") from None

    def _layout(self, stock: Layout) -> Layout:
        env, engine_order = self._env, stock.orders.get(ACTION, OUR_JOINTS)
        body, (action, *more) = env["scene"]["robot"], [term for term in env["actions"].values() if term not in _UNSET]
        _require("its actions", [_last_word(term["class_type"]) for term in (action, *more)], ["JointPositionAction"])
        _require("its control step", float(env["sim"]["dt"]) * float(env["decimation"]), robot.CONTROL_DT)
        _require("its action scale", _by_joint(action["scale"], 1.0), robot.ACTION_SCALE)
        _require("its default pose", _by_joint(body["init_state"]["joint_pos"], 0.0), robot.DEFAULT_POSE)
        _require("use_default_offset", [action.get("use_default_offset", "true")], ["true"])
        _check_unclipped("action", action)

        group, terms, scales = env["observations"]["policy"], [], {}
        orders: dict[str, Sequence[int]] = {ACTION: _joint_order(action, engine_order)}
        for term in (term for term in group.values() if isinstance(term, dict) and "func" in term):
            check_choice("observation term", function := _last_word(term["func"]), _TERMS)
            terms.append(name := _TERMS[function])
            history = term.get("history_length") if group.get("history_length") in _UNSET else group["history_length"]
            if history not in (*_UNSET, "1") or term.get("modifiers") not in _UNSET:
                raise ValueError(f"its {function} has a history or modifiers, which cannot be imported")
            scales[name] = 1.0 if term.get("scale") in (None, "null") else _numbers(term["scale"], SIZES[name])
            if name == SCAN:
                orders[name] = self._scan_order(term, stock)
                continue
            _check_unclipped(function, term)
            if name in JOINT_TERMS and name != ACTION:
                orders[name] = _joint_order((term.get("params") or {}).get("asset_cfg", {}), engine_order)

        options = dict(stock.env_options) | {"kp": _gain(body, "stiffness"), "kd": _gain(body, "damping")}
        if (limit := self._agent.get("clip_actions", "")) not in _UNSET:
            options["action_limit"] = min(float(limit), options["action_limit"])
        network = next((n for n in map(self._agent.get, ("actor", "policy")) if isinstance(n, dict) and n), {})
        check_choice("activation", activation := network.get("activation", "elu").lower(), _ACTIVATION_NAMES)
        layout = replace(stock, env_options=options, scales=scales, orders=orders, terms=terms)
        with suppress(KeyError):
            ranges = env["commands"]["base_velocity"]["ranges"]
            commands = [_numbers(ranges[axis], 2).tolist() for axis in ("lin_vel_x", "lin_vel_y", "ang_vel_z")]
            layout = replace(layout, command_range=commands)
        return replace(layout, activation=_ACTIVATION_NAMES[activation])

    def _scan_order(self, term: dict[str, Any], stock: Layout) -> Sequence[int]:
        pattern = self._env["scene"]["height_scanner"]["pattern_cfg"]
        _require(
            "its scan's size and spacing", [*_numbers(pattern["size"], 2), float(pattern["resolution"])], [1.6, 1, 0.1]
        )
        _require("its scan's offset", float((term.get("params") or {}).get("offset", 0.5)), 0.5)
        _require("its scan's clip", _numbers(term["clip"], 2), [-1, 1])
        return stock.orders[SCAN] if pattern.get("ordering", "xy") == "xy" else range(SIZES[SCAN])


def _read(path: Path) -> dict[str, Any]:
    check_size(path, path.stat().st_size, _MAX_BYTES)
    check_not_lfs_pointer(path)
    try:
        values = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    return values if isinstance(values, dict) else {}


def _last_word(name: str) -> str:
    return re.split("[.:]", name)[-1]


def _numbers(value: Any, size: int) -> np.ndarray:
    return np.broadcast_to([float(item) for item in ([value] if isinstance(value, str) else value)], size)


def _require(what: str, found: Any, needed: Any) -> None:
    is_text = isinstance(needed, list) and isinstance(needed[0], str)
    if not (found == needed if is_text else np.allclose(found, needed)):
        raise ValueError(f"{what} is {np.array(found).tolist()}, and only {np.array(needed).tolist()} can be imported")


def _check_unclipped(name: str, term: dict[str, Any]) -> None:
    """A clip at 100 or more is never reached."""
    if (clip := term.get("clip")) not in _UNSET:
        for ends in clip.values() if isinstance(clip, dict) else [clip]:
            if np.abs(_numbers(ends, 2)).min() < 100:
                raise ValueError(f"its {name} is clipped to {_numbers(ends, 2).tolist()}, which cannot be imported")


def _by_joint(value: str | dict[str, str], default: float) -> list[float]:
    """Isaac Lab gives one number, or one for each pattern of joint names."""
    patterns = {".*": value} if isinstance(value, str) else value
    return [next((float(v) for p, v in patterns.items() if re.fullmatch(p, joint)), default) for joint in _JOINTS]


def _gain(body: dict[str, Any], name: str) -> float:
    gains = {
        gain
        for motors in body["actuators"].values()
        for joint, gain in zip(_JOINTS, _by_joint(motors[name], np.inf), strict=True)
        if any(re.fullmatch(pattern, joint) for pattern in motors["joint_names_expr"])
    }
    if len(gains) != 1:
        raise ValueError(f"its joints' {name} is {sorted(gains)}, and here all joints have one")
    return gains.pop()


def _joint_order(selection: dict[str, Any], engine_order: Sequence[int]) -> list[int]:
    names = selection.get("joint_names", "")
    patterns = [".*"] if names in _UNSET else [names] if isinstance(names, str) else names
    matches = [[index for index in engine_order if re.fullmatch(pattern, _JOINTS[index])] for pattern in patterns]
    order = [index for found in matches for index in found]
    if sorted(order) != list(OUR_JOINTS):
        raise ValueError("one of its terms does not cover each of the A1's twelve joints once")
    return order if selection.get("preserve_order") == "true" else list(engine_order)
