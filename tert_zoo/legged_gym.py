"""Reading the A1 actors that legged_gym exports and rsl_rl saves. No code from the file is ever run."""

import io
import os
import pickle
import pickletools
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor
from torch.utils.show_pickle import DumpUnpickler

from tert_gym.config import check_choice
from tert_zoo.files import check_size
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.folder import MAX_BYTES, WEIGHTS_FILE, check_weights
from tert_zoo.policies.mlp import ACTIVATIONS

SUFFIXES = (".pt", ".pth")
ENV_OPTIONS = {"kp": 20, "kd": 0.5, "action_limit": 100}
_OBSERVATIONS: dict[int, dict[str, int | list[int]]] = {48: {"proprio": 48}, 235: {"proprio": 48, "height_scan": 187}}
_ACTIONS = 12
_MAX_INDEX_BYTES = 10**6
_RECURRENT = "it holds a recurrent policy ({}); only feed-forward actors can be imported"

Weights = dict[str, Tensor]


def from_legged_gym(path: str | os.PathLike[str], activation: str | None = None) -> Policy:
    """A zoo policy of legged_gym's exported `policy_1.pt` or rsl_rl's `model_N.pt`, with 48 or 235 inputs.

    Args:
        path: the file, which may have been saved on a GPU.
        activation: `model_N.pt` does not record it, and the default is legged_gym's "elu". `policy_1.pt` does.
    """
    path = Path(path).expanduser()
    check_choice("activation", activation, (None, *ACTIVATIONS))
    check_size(path, path.stat().st_size, MAX_BYTES[WEIGHTS_FILE])
    try:
        with zipfile.ZipFile(path) as archive:
            members = {str(PurePosixPath(*PurePosixPath(i.filename).parts[1:])): i for i in archive.infolist()}
            if "data.pkl" not in members:
                raise ValueError("it is a zip archive, but not one that torch saved")
            check_size("unpacked, it", sum(i.file_size for i in archive.infolist()), MAX_BYTES[WEIGHTS_FILE])
            check_size("its list of tensors", members["data.pkl"].file_size, _MAX_INDEX_BYTES)
            if "constants.pkl" not in members:
                layers, std = _read_checkpoint(path)
                return _assemble(layers, activation or "elu", std)
            layers, recorded = _read_script(archive, members)
            if activation not in (None, recorded):
                raise ValueError(f"its activation is {recorded!r}, not {activation!r}")
            return _assemble(layers, recorded, None)
    except (zipfile.BadZipFile, zlib.error) as error:
        reason = f"it is cut short, damaged, or not saved by torch 1.6 or later ({error})"
    except ValueError as error:
        reason = str(error)
    except (pickle.UnpicklingError, EOFError, RuntimeError, LookupError, TypeError, AttributeError) as error:
        reason = f"it is laid out like neither policy_1.pt nor model_N.pt ({' '.join(str(error).split())})"
    raise ValueError(f"cannot import {path}: {reason}")


def _read_checkpoint(path: Path) -> tuple[Weights, Tensor]:
    if foreign := torch.serialization.get_unsafe_globals_in_checkpoint(path):
        raise ValueError(f"it needs the code of {', '.join(sorted(foreign))} to load, and only tensors are read")
    saved = torch.load(path, map_location="cpu", weights_only=True)
    if not isinstance(saved, dict) or "model_state_dict" not in saved:
        found = f"the keys {list(saved)[:8]}" if isinstance(saved, dict) else f"a {type(saved).__name__}"
        raise ValueError(f"it holds {found}, and no model_state_dict")
    model = saved["model_state_dict"]
    if recurrent := [key for key in model if key.startswith("memory_")]:
        raise ValueError(_RECURRENT.format(recurrent[0]))
    extra = [key for key in model if not re.fullmatch(r"std|actor\.\d+\.(weight|bias)|critic\..*", key)]
    if extra := extra + [key for key in saved if "norm" in key]:
        raise ValueError(f"it holds {extra[:8]}, which stock legged_gym does not; the actor alone would act wrongly")
    return {key.removeprefix("actor."): w for key, w in model.items() if key.startswith("actor.")}, model["std"]


def _read_script(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> tuple[Weights, str]:
    """`torch.jit.load` would run the file's code. This unpickler builds inert records of what the file names."""
    if any("/torch/nn/modules/rnn" in name for name in members):
        raise ValueError(_RECURRENT.format("an LSTM or GRU"))
    pickled = archive.read(members["data.pkl"])
    list(pickletools.genops(pickled))  # refuses any length that the file does not hold, before it is allocated
    root = DumpUnpickler(io.BytesIO(pickled)).load()
    if not _is_stock(root) or root.name != "Sequential":
        raise ValueError(f"it holds a {root.name}, not the plain Sequential that legged_gym exports")
    modules = {key: module for key, module in root.state.items() if key.isdigit()}
    kinds = [module.name if _is_stock(module) else f"custom {module.name}" for module in modules.values()]
    names = {activation.__name__: name for name, activation in ACTIVATIONS.items()}
    between = kinds[1] if len(kinds) > 1 else "ELU"
    if between not in names or kinds != [*["Linear", between] * (len(kinds) // 2), "Linear"]:
        raise ValueError(f"its layers are {kinds}, not Linear layers with one of {list(names)} between them")
    weights = {
        f"{key}.{part}": _read_tensor(module.state[part], archive, members)
        for key, module in modules.items()
        if module.name == "Linear"
        for part in ("weight", "bias")
    }
    return weights, names[between]


def _is_stock(record: Any) -> bool:
    return record.module.startswith("__torch__.torch.nn.modules.")


def _read_tensor(record: Any, archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> Tensor:
    storage, offset, shape, strides = record.args[:4]
    _, storage_type, key, _device, _length = storage.args[0]
    if storage_type.name != "FloatStorage":
        raise ValueError(f"its weights are in a {storage_type.name}, not float32")
    values = torch.frombuffer(bytearray(archive.read(members[f"data/{key}"])), dtype=torch.float32)
    return values.as_strided(shape, strides, offset)


def _assemble(layers: Weights, activation: str, std: Tensor | None) -> Policy:
    shapes = [tuple(layers[f"{2 * index}.weight"].shape) for index in range(len(layers) // 2)]
    inputs, outputs = shapes[0][1], shapes[-1][0]
    if inputs not in _OBSERVATIONS or outputs != _ACTIONS:
        raise ValueError(
            f"its actor has {inputs} inputs and {outputs} outputs; an A1's has 48 inputs, or 235 with the height scan, "
            f"and {_ACTIONS} outputs"
        )
    weights = {f"network.layers.{key}": tensor for key, tensor in layers.items()}
    stated = sum(tensor.numel() for tensor in weights.values()) + (0 if std is None else std.numel())
    check_size("as float32, its actor", 4 * stated, MAX_BYTES[WEIGHTS_FILE])
    if std is not None:
        weights["log_std"] = std.abs().clamp(min=1e-6).log()
    check_weights(weights)
    config = PolicyConfig(
        architecture={"kind": "mlp", "hidden": [shape[0] for shape in shapes[:-1]], "activation": activation},
        observation=dict(_OBSERVATIONS[inputs]),
        env_options=({"privileged": True} if inputs > 48 else {}) | ENV_OPTIONS,
        stochastic=std is not None,
        command_range=[[-1.0, 1.0]] * 3,
    )
    return Policy.with_weights(config, weights)
