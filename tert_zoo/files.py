"""Reading files with clear errors, and writing them so that an interruption never leaves half of one."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

_LFS_POINTER = b"version https://git-lfs"


def write_atomically(path: Path, content: bytes) -> None:
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes]) -> None:
    """No file is replaced until all of them are on the disk."""
    partials = {path: path.with_name(f".{path.name}.partial") for path in contents}
    try:
        for path, partial in partials.items():
            with partial.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, partial in partials.items():
            partial.replace(path)
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def check_size(name: object, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"{name} holds {size:,} bytes, and the limit is {limit:,}")


def check_writable(path: Path, suffixes: Collection[str]) -> None:
    """Before the long work whose result it is to hold."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")


def check_unused(default: Path) -> Path:
    """A file is replaced only if the user has named it."""
    if default.exists():
        raise FileExistsError(f"{default} already exists; name the file with --out, which also replaces one")
    return default


def check_not_lfs_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise ValueError(f"{path} is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`")


def json_bytes(value: Any, indent: int | None = 2) -> bytes:
    """NumPy's numbers and arrays are written as Python's, and paths as text."""
    return (json.dumps(value, indent=indent, allow_nan=False, default=_plain) + "\n").encode()


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not hasattr(value, "tolist"):
        raise ValueError(f"cannot store {value!r}; settings and options hold names and numbers only")
    return value.tolist()


def read_json_object(path: Path) -> dict[str, Any]:
    check_not_lfs_pointer(path)
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(f"{path} must hold a JSON object, not a {type(value).__name__}")
    return value
