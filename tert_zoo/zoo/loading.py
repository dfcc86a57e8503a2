"""Finding a policy: by its name in the zoo, on the disk, or on the Hugging Face Hub."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tert_zoo.interop.importing import from_rsl_rl
from tert_zoo.interop.layouts import ORIGINS
from tert_zoo.interop.rsl_rl import SUFFIXES
from tert_zoo.policies import Policy
from tert_zoo.zoo import index
from tert_zoo.zoo.address import PREFIX, Address, has_hub_form
from tert_zoo.zoo.index import list_policies
from tert_zoo.zoo.pull import pull

_FILE_SUFFIXES = (*SUFFIXES, ".safetensors", ".json", ".onnx", ".zip")


def load(
    source: str | os.PathLike[str],
    *,
    env_options: Mapping[str, Any] | None = None,
    subfolder: str | None = None,
    revision: str | None = None,
    token: str | bool | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    local_files_only: bool = False,
) -> Policy:
    """Load a policy. No code from its files is ever run.

    Args:
        source: a name in the zoo, a policy folder, a `.pt` file from legged_gym or Isaac Lab, or a Hub id such as
            `owner/repo`, `owner/repo:subfolder` or `owner/repo@revision`. They are tried in that order; `./NAME` is
            always a path, and `hf://owner/repo` is always on the Hub. `isaac-lab:FILE` states a file's origin.
        env_options: override the policy's own, for example `{"kp": 30}`.
        subfolder: one policy of a Hub repository that holds several.
        revision: a branch, tag or commit of a Hub repository.
        token: by default that of `hf auth login` or `HF_TOKEN`.
        cache_dir: by default the Hub client's own cache.
        local_files_only: use the cache alone, as `HF_HUB_OFFLINE=1` does.
    """
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"load takes a name, a path or a Hub id, not {source!r}")
    fetch = partial(pull, token=token, cache_dir=cache_dir, local_files_only=local_files_only)
    hub_arguments = subfolder is not None or revision is not None
    place: Path | Address
    origin = None
    if isinstance(source, str) and source in list_policies():
        place = zoo_source(source)
    elif isinstance(source, str) and source.startswith(tuple(f"{name}:" for name in ORIGINS)):
        origin, source = source.split(":", 1)
        place = Path(source).expanduser()
    elif isinstance(source, str) and _is_on_the_hub(source, hub_arguments):
        place, hub_arguments = Address.parse(source, subfolder, revision), False
    else:
        place = Path(source).expanduser()
    if hub_arguments:
        raise ValueError(f"subfolder and revision belong to a Hub id such as owner/repo, not to {str(source)!r}")
    path = fetch(place) if isinstance(place, Address) else place
    if origin is not None or not path.is_dir():
        _check_importable(path, str(source))
        return from_rsl_rl(path, origin, env_options=env_options)
    policy = Policy.from_folder(path)
    config = policy.config.with_env_options(env_options or {})
    return policy if config is policy.config else Policy.with_weights(config, policy.state_dict())


def zoo_source(name: str) -> Path | Address:
    """A folder in the wheel, or a commit on the Hub."""
    if (entry := index.entries()[name]) == index.IN_WHEEL:
        return index.WEIGHTS / name
    address = Address.parse(entry)
    if not re.fullmatch("[0-9a-f]{40}", address.revision or ""):
        raise ValueError(f"{index.INDEX} gives {name} as {entry!r}; pin it with @ and the 40 digits of a commit")
    return address


def _is_on_the_hub(text: str, hub_arguments: bool) -> bool:
    """A mistyped path, such as runs/typo, must not be sent anywhere."""
    if text.startswith(PREFIX):
        return True
    if not has_hub_form(text):
        return False
    if hub_arguments:
        return True
    if os.path.exists(text) or text.lower().endswith(_FILE_SUFFIXES):
        return False
    return ":" in text or "@" in text or not os.path.isdir(text.partition("/")[0])


def _check_importable(path: Path, given: str) -> None:
    if not path.exists():
        hub = f"; if it is on the Hub, write {PREFIX}{given}" if has_hub_form(given) else ""
        raise FileNotFoundError(
            f"no policy {given!r}: give a policy folder, an rsl_rl .pt file, a Hub id, "
            f"or one of {', '.join(list_policies())}{hub}"
        )
    if path.suffix.lower() not in SUFFIXES:
        advice = "convert it with tert_zoo.from_sb3" if path.suffix == ".zip" else "give the policy's folder"
        raise ValueError(f"{path} is not one of rsl_rl's {' or '.join(SUFFIXES)} files; {advice}")
