"""Training in several processes through `torch.distributed`. In a lone process, each function does the obvious.

Every rank must make the same calls in the same order.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import distributed, nn

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")

_alone = ContextVar("alone", default=False)  # within `on_leader`


def size() -> int:
    return (
        distributed.get_world_size()
        if distributed.is_available() and distributed.is_initialized() and not _alone.get()
        else 1
    )


def rank() -> int:
    return distributed.get_rank() if size() > 1 else 0


def own_robots(total: int) -> int:
    if total % size():
        raise ValueError(f"{total} robots cannot be shared equally by {size()} ranks; give --set robots= a multiple")
    return total // size()


def own_share(total: float) -> int:
    """Rounded up."""
    return math.ceil(total / size())


def on_leader(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Makes a function run on rank 0 alone, which has the files. Every rank gets its result, or its error."""

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        if size() == 1:
            return function(*arguments, **keywords)
        outcome: list[Any] = [None, None]
        if rank() == 0:
            token = _alone.set(True)
            try:
                outcome[0] = function(*arguments, **keywords)
            except Exception as error:
                outcome[1] = error
            finally:
                _alone.reset(token)
        distributed.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        return outcome[0]

    return run


def gather(value: Value) -> list[Value]:
    """Every rank's value, on every rank."""
    values = [value] * size()
    if size() > 1:
        distributed.all_gather_object(values, value)
    return values


def gather_on_leader(value: Value) -> list[Value]:
    """Every rank's value on rank 0, and an empty list elsewhere. For what is too large to give to all."""
    values = [value] * size() if rank() == 0 else []
    if size() > 1:
        distributed.gather_object(value, values or None)
    return values


def scatter(values: Sequence[Value]) -> Value:
    """This rank's entry of rank 0's list."""
    if size() == 1:
        return values[0]
    own: list[Any] = [None]
    distributed.scatter_object_list(own, list(values) if rank() == 0 else None)
    return own[0]


def mean_figures(figures: dict[str, float]) -> dict[str, float]:
    """Each figure's mean over the ranks that have it."""
    every = gather(figures)
    names = dict.fromkeys(name for each in every for name in each)
    return {name: sum(f[name] for f in every if name in f) / sum(name in f for f in every) for name in names}


def average_gradients(parameters: Iterable[torch.Tensor]) -> None:
    if size() == 1:
        return
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients]) / size()
    distributed.all_reduce(flat)
    for gradient, part in zip(gradients, flat.split([gradient.numel() for gradient in gradients]), strict=True):
        gradient.copy_(part.view_as(gradient))


class Adam(torch.optim.Adam):
    """Each step follows the mean of all the ranks' gradients."""

    def step(self, closure: Any = None) -> Any:
        average_gradients(parameter for group in self.param_groups for parameter in group["params"])
        return super().step(closure)


def copy_leaders_weights(module: nn.Module) -> None:
    """One seed gives slightly different first weights on different processors."""
    for tensor in module.state_dict().values() if size() > 1 else ():
        distributed.broadcast(tensor, 0)
