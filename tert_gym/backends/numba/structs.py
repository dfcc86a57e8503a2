"""Named fields of lanes, laid over a float32 array, for compiled code to read and write in place.

A struct is a class with annotations alone: a shape of lanes, another struct, or `Annotated[Sequence[...], length]`.
"""

import math
import operator
from collections.abc import Sequence
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from tert_gym.backends.numba.lanes import WIDTH, LanesType, splat

_ALIGNMENT = 4 * WIDTH  # bytes; a vector that straddles two cache lines is slower


@cache
def dtype_of(struct: Any) -> np.dtype:
    """For one robot. NumPy fills these, and one column of a block holds one."""
    if get_origin(struct) is None:
        return np.dtype("f4" if struct is int else [(name, dtype_of(hint)) for name, hint in _hints(struct).items()])
    kind, shape = get_args(struct)
    return np.dtype((dtype_of(get_args(kind)[0]) if get_origin(kind) is Sequence else "f4", shape))


def new_blocks(struct: Any, count: int, length: int = 1) -> np.ndarray:
    """(count, floats, WIDTH) zeros, in which each block has `length` structs in a row."""
    shape = count, length * dtype_of(struct).itemsize // 4, WIDTH
    memory = np.zeros(math.prod(shape) + WIDTH, dtype=np.float32)
    return memory[-memory.ctypes.data % _ALIGNMENT // 4 :][: math.prod(shape)].reshape(shape)


def viewer(struct: type, shared: bool = False) -> Any:
    """Makes the compiled `view(blocks[index])`, a sequence of structs. `shared` ones are the same for every robot."""

    @intrinsic
    def view(typing: Any, block: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return context.make_array(block)(context, builder, values[0]).data

        return _Pointer(struct, shared, is_sequence=True)(block), code

    return view


def _hints(struct: type) -> dict[str, Any]:
    return get_type_hints(struct, include_extras=True)


class _Pointer(types.Type):
    def __init__(self, struct: type, shared: bool, is_sequence: bool = False) -> None:
        self.struct, self.shared, self.is_sequence = struct, shared, is_sequence
        super().__init__(f"{'shared ' * shared}{struct.__name__}{'[]' * is_sequence}")

    def field(self, name: str) -> Any:
        if (hint := _hints(self.struct)[name]) is int:  # a count or an index, which only a shared struct can hold
            return types.intp
        if get_origin(hint) is None:
            return _Pointer(hint, self.shared)
        kind, shape = get_args(hint)
        return _Pointer(get_args(kind)[0], self.shared, True) if get_origin(kind) is Sequence else LanesType(shape)

    def floats(self, size: int) -> int:
        """That so many bytes of one robot's struct take."""
        return size // 4 * (1 if self.shared else WIDTH)

    def address(self, builder: Any, start: Any, name: str) -> Any:
        fields: Any = dtype_of(self.struct).fields
        return builder.gep(start, [cgutils.intp_t(self.floats(fields[name][1]))])


@register_model(_Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Pointer) -> None:
        super().__init__(manager, kind, ir.FloatType().as_pointer())


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):
    key = _Pointer

    def generic_resolve(self, pointer: _Pointer, name: str) -> Any:
        return pointer.field(name)


@lower_getattr_generic(_Pointer)
def _read(context: Any, builder: Any, pointer: _Pointer, start: Any, name: str) -> Any:
    kind, address = pointer.field(name), pointer.address(builder, start, name)
    if isinstance(kind, _Pointer):
        return address
    if kind == types.intp:
        return builder.fptosi(builder.load(address), cgutils.intp_t)
    if not pointer.shared:
        return builder.load(builder.bitcast(address, kind.stored().as_pointer()), align=4)
    numbers = (builder.load(builder.gep(address, [cgutils.intp_t(index)])) for index in range(math.prod(kind.shape)))
    return cgutils.pack_array(builder, [splat(builder, number) for number in numbers])


@lower_setattr_generic(_Pointer)
def _write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    (pointer, kind), (start, value) = signature.args, values
    if pointer.shared or kind != pointer.field(name):
        raise TypeError(f"cannot store {kind} in the {name} of {pointer}")
    builder.store(value, builder.bitcast(pointer.address(builder, start, name), value.type.as_pointer()), align=4)


@templates.infer_global(operator.getitem)
class _Item(templates.AbstractTemplate):
    def generic(self, kinds: Any, keywords: Any) -> Any:
        if isinstance(pointer := kinds[0], _Pointer) and pointer.is_sequence:
            return _Pointer(pointer.struct, pointer.shared)(pointer, types.intp)
        return None


@lower_builtin(operator.getitem, _Pointer, types.intp)
def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    stride = signature.args[0].floats(dtype_of(signature.args[0].struct).itemsize)
    return builder.gep(values[0], [builder.mul(values[1], cgutils.intp_t(stride))])
