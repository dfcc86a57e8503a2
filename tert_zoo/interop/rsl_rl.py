"""Reading the actor from rsl_rl's checkpoints, and from what legged_gym and Isaac Lab export. No code is ever run."""

import io
import pickle
import pickletools
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor
from torch.utils.show_pickle import DumpUnpickler

from tert_zoo.files import check_not_lfs_pointer, check_size
from tert_zoo.policies.folder import MAX_BYTES, WEIGHTS_FILE, check_weights
from tert_zoo.policies.networks.mlp import ACTIVATION_PARAMETERS, ACTIVATIONS

SUFFIXES = (".pt", ".pth")
PLAIN_EXPORT = "Sequential"  # legged_gym's
# Isaac Lab's exports, and the names under which each holds its layers and its normaliser.
WRAPPED_EXPORTS = {"_TorchPolicyExporter": ("actor", "normalizer"), "_TorchMLPModel": ("mlp", "obs_normalizer")}
_NORMALISER_EPSILON = 0.01
_MAX_INDEX_BYTES = 10**6
_RECURRENT = "it holds a recurrent policy ({}); only feed-forward actors can be imported"
_LAYER = re.compile(r"(?:actor|mlp)\.(\d+\.(?:weight|bias))")
_NORMALISER = re.compile(r"(?:actor_)?obs_normalizer\.(\w+)")
_DEVIATION = re.compile(r"(?:distribution\.)?(log_)?std(?:_param)?")
_UNUSED = re.compile(r"critic(_obs_normalizer)?\..*")

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Actor:
    """An MLP as its file holds it. The file does not say what its inputs and outputs mean."""

    layers: Weights  # "0.weight", "0.bias", "2.weight" and so on
    export: str | None = None  # the root's class, or None for a checkpoint
    activation: tuple[str, float | str | None] | None = None  # with its parameter; only an export records it
    normaliser: tuple[Tensor, Tensor] | None = None  # each input's mean and gain
    log_std: Tensor | None = None

    @property
    def widths(self) -> list[int]:
        shapes = [self.layers[f"{2 * index}.weight"].shape for index in range(len(self.layers) // 2)]
        return [shapes[0][1], *(shape[0] for shape in shapes)]


def read_actor(path: Path) -> Actor:
    """Raises `ValueError` with a reason that begins with "it"."""
    check_size("it", path.stat().st_size, MAX_BYTES[WEIGHTS_FILE])
    check_not_lfs_pointer(path)
    try:
        with zipfile.ZipFile(path) as archive:
            members = {str(PurePosixPath(*PurePosixPath(i.filename).parts[1:])): i for i in archive.infolist()}
            if "data.pkl" not in members:
                raise ValueError("it is a zip archive, but not one that torch saved")
            check_size("unpacked, it", sum(i.file_size for i in archive.infolist()), MAX_BYTES[WEIGHTS_FILE])
            check_size("its list of tensors", members["data.pkl"].file_size, _MAX_INDEX_BYTES)
            actor = _Export(archive, members).actor() if "constants.pkl" in members else _read_checkpoint(path)
        _check_tensors(actor)
        return actor
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"it is cut short, damaged, or not saved by torch 1.6 or later ({error})") from None
    except (pickle.UnpicklingError, EOFError, RuntimeError, LookupError, TypeError, AttributeError) as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"it is laid out like neither an export nor rsl_rl's model_N.pt ({reason})") from None


def _check_tensors(actor: Actor) -> None:
    check_size("as float32, its actor", 4 * sum(w.numel() for w in actor.layers.values()), MAX_BYTES[WEIGHTS_FILE])
    check_weights(actor.layers)
    if actor.normaliser is not None and any(part.shape != (actor.widths[0],) for part in actor.normaliser):
        raise ValueError(f"its normaliser does not fit the actor's {actor.widths[0]} inputs")


def _normaliser(mean: Tensor, std: Tensor, epsilon: float = _NORMALISER_EPSILON) -> tuple[Tensor, Tensor]:
    check_size("its normaliser", mean.numel() + std.numel(), _MAX_INDEX_BYTES)
    return mean.flatten(), 1 / (std.flatten() + epsilon)


def _read_checkpoint(path: Path) -> Actor:
    if foreign := torch.serialization.get_unsafe_globals_in_checkpoint(path):
        raise ValueError(f"it needs the code of {', '.join(sorted(foreign))} to load, and only tensors are read")
    saved = torch.load(path, map_location="cpu", weights_only=True)
    if not isinstance(saved, dict) or not saved.keys() & {"model_state_dict", "actor_state_dict"}:
        found = f"the keys {list(saved)[:8]}" if isinstance(saved, dict) else f"a {type(saved).__name__}"
        raise ValueError(f"it holds {found}, and no model_state_dict or actor_state_dict")
    model = saved["model_state_dict" if "model_state_dict" in saved else "actor_state_dict"]
    if recurrent := [key for key in model if key.startswith(("memory_a", "rnn."))]:
        raise ValueError(_RECURRENT.format(recurrent[0]))
    layers, moments, log_std = {}, dict(saved.get("obs_norm_state_dict") or {}), None
    extra = [key for key in saved if "norm" in key and not re.match("obs_norm_state_dict|critic_|privileged_", key)]
    for key, tensor in model.items():
        if match := _LAYER.fullmatch(key):
            layers[match[1]] = tensor
        elif match := _NORMALISER.fullmatch(key):
            moments[match[1]] = tensor
        elif match := _DEVIATION.fullmatch(key):
            check_size("its deviation", tensor.numel(), _MAX_INDEX_BYTES)
            log_std = tensor if match[1] else tensor.abs().clamp(min=1e-6).log()
        elif not _UNUSED.fullmatch(key):
            extra.append(key)
    if extra:
        raise ValueError(f"it holds {extra[:8]}, which a stock rsl_rl actor does not; the MLP alone would act wrongly")
    normaliser = _normaliser(moments["_mean"], moments["_std"]) if moments else None
    return Actor(layers, normaliser=normaliser, log_std=log_std)


class _Export:
    """`torch.jit.load` would run the file's code. This unpickler builds inert records of what the file names."""

    def __init__(self, archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> None:
        self._archive, self._members = archive, members

    def actor(self) -> Actor:
        if any("/torch/nn/modules/rnn" in name for name in self._members):
            raise ValueError(_RECURRENT.format("an LSTM or GRU"))
        pickled = self._read("data.pkl")
        list(pickletools.genops(pickled))  # refuses any length that the file does not hold, before it is allocated
        root = DumpUnpickler(io.BytesIO(pickled)).load()
        if _kind(root) == PLAIN_EXPORT:
            return Actor(*self._layers(root, PLAIN_EXPORT))
        if root.name not in WRAPPED_EXPORTS:
            raise ValueError(
                f"it holds a {root.name}, not the {', '.join([PLAIN_EXPORT, *WRAPPED_EXPORTS])} of an export"
            )
        parts = {name: part for name, part in root.state.items() if hasattr(part, "name")}
        network, normaliser = (parts.pop(name) for name in WRAPPED_EXPORTS[root.name])
        if extra := [
            name for name, part in parts.items() if _kind(part) not in ("Identity", "_IdentityDeterministicOutput")
        ]:
            raise ValueError(f"it holds {extra}, which a stock export does not; the MLP alone would act wrongly")
        return Actor(*self._layers(network, root.name), self._normaliser(normaliser))

    def _layers(self, network: Any, export: str) -> tuple[Weights, str, tuple[str, float | str | None]]:
        if _kind(network) not in ("Sequential", "MLP"):
            raise ValueError(f"its actor is a {_kind(network)}, not a plain sequence of layers")
        modules = {key: module for key, module in network.state.items() if key.isdigit()}
        kinds, names = [_kind(m) for m in modules.values()], {kind.__name__: name for name, kind in ACTIVATIONS.items()}
        between = kinds[1] if len(kinds) > 1 else "ELU"
        if between not in names or kinds != [*["Linear", between] * (len(kinds) // 2), "Linear"]:
            raise ValueError(f"its layers are {kinds}, not Linear layers with one of {list(names)} between them")
        parameters = {self._parameter(module, names[between]) for module in list(modules.values())[1::2]} or {None}
        if len(parameters) > 1:
            raise ValueError(f"its {between} layers differ in their parameter, which is not the default in them all")
        weights = {
            f"{key}.{part}": self._tensor(module.state[part])
            for key, module in list(modules.items())[::2]
            for part in ("weight", "bias")
        }
        return weights, export, (names[between], parameters.pop())

    def _parameter(self, module: Any, activation: str) -> float | str | None:
        """It stands in the text of the class: as a constant if that was scripted, and in the call if it was traced."""
        if activation not in ACTIVATION_PARAMETERS:
            return None
        name, default = ACTIVATION_PARAMETERS[activation]
        text = self._read(f"code/{module.module.replace('.', '/')}.py").decode()
        (body,) = [part for part in text.split("class ") if part.startswith(f"{module.name}(")]
        found = re.search(rf'(?:{name} : Final\[\w+\] = |elu_?\(\w+, (?:{name}=)?)"?([\w.+-]+)', body)
        value = default if found is None else found[1] if isinstance(default, str) else float(found[1])
        return None if value == default else value

    def _normaliser(self, module: Any) -> tuple[Tensor, Tensor] | None:
        if _kind(module) == "Identity":
            return None
        if module.name != "EmpiricalNormalization":
            raise ValueError(f"its normaliser is a {module.name}, not rsl_rl's EmpiricalNormalization")
        mean, std = (self._tensor(module.state[name]) for name in ("_mean", "_std"))
        return _normaliser(mean, std, float(module.state.get("eps", _NORMALISER_EPSILON)))

    def _tensor(self, record: Any) -> Tensor:
        storage, offset, shape, strides = record.args[:4]
        _, storage_type, key, _device, _length = storage.args[0]
        if storage_type.name != "FloatStorage":
            raise ValueError(f"its weights are in a {storage_type.name}, not float32")
        values = torch.frombuffer(bytearray(self._read(f"data/{key}")), dtype=torch.float32)
        return values.as_strided(shape, strides, offset)

    def _read(self, name: str) -> bytes:
        return self._archive.read(self._members[name])


def _kind(record: Any) -> str:
    is_stock = record.module.startswith(("__torch__.torch.nn.modules.", "__torch__.rsl_rl."))
    return record.name if is_stock else f"custom {record.name}"
