"""Recipes to and from plain JSON values, and `NAME=VALUE` overrides of them."""

import ast
import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, TypeVar

import msgspec

from tert_gym.checks import check_choice
from tert_zoo.files import json_bytes

Recipe = TypeVar("Recipe")


def to_values(recipe: Any) -> dict[str, Any]:
    return json.loads(json_bytes(asdict(recipe), None))


def from_values(kind: type[Recipe], values: dict[str, Any]) -> Recipe:
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"bad setting: {error}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `NAME=VALUE` texts. A value is a Python or JSON literal if it can be, and text otherwise."""
    values = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"cannot read the setting {assignment!r}; write it as NAME=VALUE")
        try:
            literal = ast.literal_eval(_BareWords().visit(ast.parse(text, mode="eval")))
            values[name] = json.loads(json.dumps(literal))
        except (SyntaxError, ValueError, TypeError, RecursionError):
            values[name] = text
    return values


class _BareWords(ast.NodeTransformer):
    """JSON's three words have their meaning. Any other is text, whose quotes the shell has taken."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant({"true": True, "false": False, "null": None}.get(node.id, node.id))


def override(recipe: Recipe, changes: dict[str, Any]) -> Recipe:
    """A recipe with some settings changed. `shaping.power` names a nested one, and `env.NAME` any option."""
    values = to_values(recipe)
    for path, value in changes.items():
        *groups, name = path.split(".")
        inner = values
        for group in groups:
            if group == "reward_weights" and inner.get(group) is None:
                inner[group] = {}
            check_choice("setting", group, inner)
            if not isinstance(inner[group], dict):
                raise ValueError(f"cannot set {path}: this recipe's {group} is {inner[group]!r}, which has no parts")
            inner = inner[group]
        inner[name] = value if isinstance(value, float) else json.loads(json_bytes(value, None))
    changed = from_values(type(recipe), values)
    _check_kept(values, to_values(changed), "setting")
    return changed


def flatten(values: dict[str, Any]) -> dict[str, Any]:
    """Nested settings under their dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= {f"{name}.{k}": v for k, v in flatten(value).items()} if isinstance(value, dict) else {name: value}
    return flat


def describe_changes(was: dict[str, Any], now: dict[str, Any]) -> str:
    """Each setting that differs, with both of its values; empty if none does."""
    was, now = flatten(was), flatten(now)
    names = [name for name in now | was if was.get(name) != now.get(name)]
    return "; ".join(f"{name} was {was.get(name)}, not {now.get(name)}" for name in names)


def _check_kept(given: dict[str, Any], kept: dict[str, Any], label: str) -> None:
    """Conversion drops the names that it does not know."""
    for name, value in given.items():
        check_choice(label, name, kept)
        if isinstance(value, dict):
            _check_kept(value, kept[name], f"{name} setting")
