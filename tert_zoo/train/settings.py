"""Recipes to and from plain JSON values, and `NAME=VALUE` overrides of them."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, TypeVar

import msgspec

from tert_gym.config import check_choice

Recipe = TypeVar("Recipe")


def to_values(recipe: Any) -> dict[str, Any]:
    return json.loads(json.dumps(asdict(recipe)))


def from_values(kind: type[Recipe], values: dict[str, Any]) -> Recipe:
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"bad setting: {error}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `NAME=VALUE` texts. A value is JSON if it can be, and text otherwise."""
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise ValueError(f"cannot read the setting {assignment!r}; write it as NAME=VALUE")
        try:
            values[name] = json.loads(text)
        except json.JSONDecodeError:
            values[name] = text
    return values


def override(recipe: Recipe, changes: dict[str, Any]) -> Recipe:
    """A recipe with some settings changed. `shaping.power` names a nested one, and `env.NAME` any option."""
    values = to_values(recipe)
    for path, value in changes.items():
        group, dot, name = path.partition(".")
        check_choice("setting", group, values)
        if not dot:
            values[group] = value
        elif isinstance(values[group], dict):
            values[group][name] = value
        else:
            raise ValueError(f"cannot set {path}: this recipe's {group} is {values[group]!r}, which has no parts")
    changed = from_values(type(recipe), values)
    for group, kept in to_values(changed).items():
        if isinstance(kept, dict):
            for name in values[group]:
                check_choice(f"{group} setting", name, kept)
    return changed
