"""The classes and signatures of isaacgym-stubs, whose gymapi.pyi is named by ISAACGYM_STUBS."""

import ast
import functools
import os
import re
from pathlib import Path

_TREE = ast.parse(re.sub(r"\blambda\b", "lambda_", Path(os.environ["ISAACGYM_STUBS"]).read_text(encoding="utf-8")))
_CLASSES = {node.name: node for node in _TREE.body if isinstance(node, ast.ClassDef)}
GLOBALS = {
    getattr(node, "name", None) or node.target.id
    for node in _TREE.body
    if hasattr(node, "name") or hasattr(node, "target")
}


@functools.lru_cache(None)
def _members(class_name):
    body = _CLASSES[class_name].body
    return {node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", ""): node for node in body}


def _check_type(value, annotation, what):
    """As pybind11 would: an int passes for a float, and nothing else converts."""
    if isinstance(annotation, ast.Name) and annotation.id != "Any":
        names = {"float": ("float", "int")}.get(annotation.id, (annotation.id,))
        if type(value).__name__ not in names:
            raise TypeError(f"{what} must be {annotation.id}, not {type(value).__name__}")


class Record:
    """Takes only the attributes of the stub class of the same name."""

    def __init__(self, **defaults):
        for name, value in defaults.items():
            setattr(self, name, value)

    def __setattr__(self, name, value):
        what = f"{type(self).__name__}.{name}"
        member = _members(type(self).__name__).get(name)
        if not isinstance(member, ast.AnnAssign):
            raise AttributeError(f"Isaac Gym has no {what}")
        _check_type(value, member.annotation, what)
        super().__setattr__(name, value)


def as_in_stubs(cls):
    """Each public method must exist in the stub class, and be called by position with the stub's types."""

    def checked(method, stub):
        def call(self, *values):
            parameters = stub.args.args[1:]
            if stub.args.vararg is None and not len(parameters) - len(stub.args.defaults) <= len(values) <= len(
                parameters
            ):
                raise TypeError(f"{stub.name} takes {len(parameters)} arguments, not {len(values)}")
            for value, parameter in zip(values, parameters):
                _check_type(value, parameter.annotation, f"{stub.name}'s {parameter.arg}")
            return method(self, *values)

        return call

    for name, method in list(vars(cls).items()):
        if not name.startswith("_"):
            setattr(cls, name, checked(method, _members(cls.__name__)[name]))
    return cls
