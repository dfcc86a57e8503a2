"""The two files of a policy folder, and the limits on what they may hold."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch

from tert_zoo.files import check_not_lfs_pointer, check_size, json_bytes, read_json_object, write_together
from tert_zoo.policies.config import PolicyConfig

FORMAT_VERSION = 2
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
MAX_BYTES = {CONFIG_FILE: 10**6, WEIGHTS_FILE: 10**9}
_ORDER = "observation_order"  # a JSON object's own order does not survive every tool


def write_folder(folder: Path, config: PolicyConfig, weights: Mapping[str, torch.Tensor]) -> None:
    present = [folder / name for name in MAX_BYTES if (folder / name).exists()]
    if present and not is_policy_config(folder / CONFIG_FILE):
        raise FileExistsError(f"{present[0]} is not a policy's; save into another folder")
    check_weights(weights)
    contents = {
        CONFIG_FILE: json_bytes({"format_version": FORMAT_VERSION, _ORDER: list(config.observation), **asdict(config)}),
        WEIGHTS_FILE: safetensors.torch.save(dict(weights)),
    }
    for name, content in contents.items():
        check_size(f"this policy's {name}", len(content), MAX_BYTES[name])
    folder.mkdir(parents=True, exist_ok=True)
    write_together({folder / name: content for name, content in contents.items()})


def is_policy_config(path: Path) -> bool:
    """Of any format version."""
    try:
        return {"format_version", "architecture"} <= read_json_object(path).keys()
    except (FileNotFoundError, ValueError):
        return False


def read_config(folder: Path) -> PolicyConfig:
    values = read_json_object(path := _existing(folder, CONFIG_FILE))
    if (version := values.get("format_version")) is None:
        raise ValueError(f"{path} has no format_version, so it is not a tert-zoo policy's")
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format_version {version!r}, and this tert-zoo reads 1 to {FORMAT_VERSION}; "
            "a higher one needs a newer tert-zoo"
        )
    if version == 1:
        values = {_ORDER: _order_in_format_1(values, path), **values}
    keys = ["format_version", _ORDER, *(field.name for field in fields(PolicyConfig))]
    if missing := [key for key in keys if key not in values]:
        raise ValueError(f"{path} is missing the keys {missing}")
    if unknown := [key for key in values if key not in keys]:
        raise ValueError(f"{path} has the unknown keys {unknown}; its keys are {keys}")
    try:
        order, sizes = msgspec.convert((values[_ORDER], values["observation"]), tuple[list[str], dict[str, Any]])
        if sorted(order) != sorted(sizes):
            raise ValueError(f"{path} has the {_ORDER} {order}; it must list each of {list(sizes)} once")
        return msgspec.convert(values | {"observation": {key: sizes[key] for key in order}}, PolicyConfig)
    except msgspec.ValidationError as error:
        raise ValueError(f"cannot use {path}: {error}") from None


def _order_in_format_1(values: dict[str, Any], path: Path) -> list[str]:
    """Format 1 relied on the order in the file, in which format_version came first."""
    order = list(values["observation"]) if isinstance(values.get("observation"), dict) else []
    if len(order) > 1 and next(iter(values)) != "format_version" and _ORDER not in values:
        raise ValueError(
            f"{path} was saved again with its keys reordered, which lost the order of the inputs {order}; "
            f'add "{_ORDER}": [...] with that order, or restore the file'
        )
    return order


def read_weights(folder: Path) -> dict[str, torch.Tensor]:
    try:
        return safetensors.torch.load_file(path := _existing(folder, WEIGHTS_FILE))
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is cut short, or is not a safetensors file ({error})") from None


def check_weights(weights: Mapping[str, torch.Tensor]) -> None:
    for name, tensor in weights.items():
        if not tensor.is_floating_point():
            raise ValueError(f"the tensor {name!r} holds {tensor.dtype}; weights must be floating-point")
        if not tensor.float().isfinite().all():
            raise ValueError(f"the tensor {name!r} holds NaN or infinity as {tensor.dtype}; weights must be finite")


def _existing(folder: Path, name: str) -> Path:
    if not (path := folder / name).is_file():
        inner = [path for path in (folder / "policy", folder / "tert/policy") if path.is_dir()]
        hint = f"; try {inner[0]}" if inner else ""
        raise FileNotFoundError(f"{folder} is not a policy folder: it has no {name}{hint}")
    check_size(path, path.stat().st_size, MAX_BYTES[name])
    check_not_lfs_pointer(path)
    return path
