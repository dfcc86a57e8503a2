"""Terrains and terms by name. Options hold only the names, so no stored file ever names code."""

import multiprocessing
import pickle
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

import cloudpickle

from tert_gym.checks import check_choice

Item = TypeVar("Item")

_KEY = "tert_gym"
_added: dict[tuple[str, str], Any] = {}  # by kind and name


class Registry(Generic[Item]):
    """`ours` may hold `PRESET/name`, for a term whose name another preset may use too."""

    def __init__(self, kind: str, ours: Mapping[str, Item]) -> None:
        self.kind, self._ours = kind, ours

    def add(self, name: str, item: Item) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"[^\W\d][\w-]{0,63}", name)):
            raise ValueError(f"cannot name a {self.kind} {name!r}; use up to 64 letters, digits, '_' and '-'")
        if name in map(bare, self._ours):
            raise ValueError(f"the {self.kind} {name!r} is one of tert_gym's own; choose another name")
        if (self.kind, name) in _added:
            raise ValueError(f"the {self.kind} {name!r} is registered already; choose another name")
        _added[self.kind, name] = item
        if not _inherited():
            _process_config()[_KEY] = _Bequest()

    def resolve(self, name: Any, preset: str = "") -> str | None:
        """The full name. A bare one is the preset's if that has it."""
        if not isinstance(name, str):
            return None
        candidates = [f"{preset}/{name}", name, *(full for full in self._ours if bare(full) == name)]
        return next((full for full in candidates if full in self._ours or self.is_added(full)), None)

    def names(self, preset: str = "") -> list[str]:
        """Each as briefly as it can be written."""
        ours = [bare(full) if self.resolve(bare(full), preset) == full else full for full in self._ours]
        return ours + [name for kind, name in {**_inherited(), **_added} if kind == self.kind]

    def __getitem__(self, full_name: str) -> Item:
        if full_name in self._ours:
            return self._ours[full_name]
        if not self.is_added(full_name):
            check_choice(self.kind, full_name, self.names())
        key = self.kind, full_name
        if key not in _added:
            _added[key] = pickle.loads(_inherited()[key])
        return _added[key]

    def is_added(self, name: str) -> bool:
        return (self.kind, name) in _added or (self.kind, name) in _inherited()


def bare(full_name: str) -> str:
    return full_name.rpartition("/")[2]


def check_registered(*wanted: tuple[Registry[Any], list[Any], str]) -> None:
    """Takes each registry with names and a preset, and refuses all that are missing at once."""
    problems = []
    for registry, names, preset in wanted:
        if missing := [name for name in names if registry.resolve(name, preset) is None]:
            choices = ", ".join(map(repr, registry.names(preset)))
            problems.append(f"unknown {registry.kind} {', '.join(map(repr, missing))}; choose from {choices}.")
    if problems:
        raise ValueError(f"{' '.join(problems)} Register your own first; a command takes them by `tert --plugin FILE`")


class _Bequest:
    """A spawned process starts with nothing registered. It gets this, as a dictionary of each entry's pickle."""

    def __reduce__(self) -> tuple[Any, ...]:
        entries = {}
        for key, item in _added.items():
            with suppress(Exception):  # one that holds, say, an open file must not stop every new process
                entries[key] = cloudpickle.dumps(item)
        return dict, (entries,)


def _inherited() -> dict[tuple[str, str], bytes]:
    entries = _process_config().get(_KEY)
    return entries if isinstance(entries, dict) else {}


def _process_config() -> dict[str, Any]:
    """What multiprocessing hands to each new process, whoever starts it: Gymnasium, SB3 or joblib."""
    return multiprocessing.current_process()._config  # type: ignore[attr-defined]
