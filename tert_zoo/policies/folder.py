"""The two files of a policy folder, and the limits on what they may hold."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path

import msgspec
import safetensors.torch
import torch

from tert_zoo.files import check_size, json_bytes, read_json_object, write_together
from tert_zoo.policies.config import PolicyConfig

FORMAT_VERSION = 1
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
MAX_BYTES = {CONFIG_FILE: 10**6, WEIGHTS_FILE: 10**9}


def write_folder(folder: Path, config: PolicyConfig, weights: Mapping[str, torch.Tensor]) -> None:
    if (folder / CONFIG_FILE).exists() and not is_policy_config(folder / CONFIG_FILE):
        raise FileExistsError(f"{folder / CONFIG_FILE} is not a policy's; save into another folder")
    check_weights(weights)
    contents = {
        WEIGHTS_FILE: safetensors.torch.save(dict(weights)),
        CONFIG_FILE: json_bytes({"format_version": FORMAT_VERSION, **asdict(config)}),
    }
    for name, content in contents.items():
        check_size(f"this policy's {name}", len(content), MAX_BYTES[name])
    folder.mkdir(parents=True, exist_ok=True)
    write_together({folder / name: content for name, content in contents.items()})


def is_policy_config(path: Path) -> bool:
    """Of any format version."""
    return {"format_version", "architecture"} <= read_json_object(path).keys()


def read_config(folder: Path) -> PolicyConfig:
    values = read_json_object(path := _existing(folder, CONFIG_FILE))
    if (version := values.pop("format_version", None)) is None:
        raise ValueError(f"{path} has no format_version, so it is not a tert-zoo policy's")
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format_version {version!r}, and this tert-zoo reads {FORMAT_VERSION}; "
            "a higher one needs a newer tert-zoo"
        )
    keys = [field.name for field in fields(PolicyConfig)]
    if missing := [key for key in keys if key not in values]:
        raise ValueError(f"{path} is missing the keys {missing}")
    if unknown := [key for key in values if key not in keys]:
        raise ValueError(f"{path} has the unknown keys {unknown}; its keys are {keys}")
    try:
        return msgspec.convert(values, PolicyConfig)
    except msgspec.ValidationError as error:
        raise ValueError(f"cannot use {path}: {error}") from None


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
    return path
