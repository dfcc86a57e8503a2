"""Numbers that stand for sixteen robots at once, as a Numba type that compiles to vector instructions.

A value has a small fixed shape, and NumPy's operators, indexing and broadcasting. Comparisons give masks. Code is
written as for one robot, with `where` in place of `if`. No operation mixes lanes, but for `any_lane`.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, lower_getattr, models, register_model

WIDTH = 16
FLOATS, FLAGS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(1), WIDTH)

Mask = Any
Number = Annotated[Any, ()]
Vector = Annotated[Any, (3,)]
Matrix = Annotated[Any, (3, 3)]
Spatial = Annotated[Any, (6,)]  # the angular part, then the linear


class LanesType(types.Type):
    def __init__(self, shape: tuple[int, ...], is_mask: bool = False) -> None:
        self.shape, self.is_mask = shape, is_mask
        super().__init__(f"{'mask' if is_mask else 'lanes'}{shape}")

    def stored(self) -> ir.ArrayType:
        return ir.ArrayType(FLAGS if self.is_mask else FLOATS, math.prod(self.shape))


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, kind.stored())


def splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(FLOATS(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _entries(context: Any, builder: Any, kind: Any, value: Any) -> np.ndarray:
    """Lanes, a number or nested tuples of them, as an object array of LLVM vectors, for NumPy to arrange."""
    if isinstance(kind, types.BaseTuple):
        parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return np.stack([_entries(context, builder, *part) for part in parts])
    if isinstance(kind, LanesType):
        return np.array(cgutils.unpack_tuple(builder, value), dtype=object).reshape(kind.shape)
    return np.array(splat(builder, context.cast(builder, value, kind, types.float32)), dtype=object)


def _blanks(kind: Any) -> np.ndarray:
    if isinstance(kind, types.BaseTuple):
        return np.stack([_blanks(part) for part in kind])
    kind = kind if isinstance(kind, LanesType) else LanesType(())
    return np.full(kind.shape, kind.stored().element(None), dtype=object)


def _operation(emit: Callable[..., Any], *kinds: Any) -> tuple[Any, Callable[..., Any]]:
    """The signature and the code of `emit(builder, *entries)`. A dry run gives the result's shape."""
    scrap = ir.IRBuilder(ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), ()), "scrap").append_basic_block())
    result = np.asarray(emit(scrap, *map(_blanks, kinds)), dtype=object)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = (_entries(context, builder, *pair) for pair in zip(signature.args, values, strict=True))
        return cgutils.pack_array(builder, list(np.asarray(emit(builder, *given), dtype=object).flat))

    return LanesType(result.shape, result.flat[0].type == FLAGS)(*kinds), code


def _each(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda builder, *arrays: np.frompyfunc(lambda *entries: emit(builder, *entries), len(arrays), 1)(*arrays)


def _arithmetic(name: str) -> Callable[..., Any]:
    return _each(lambda builder, *entries: getattr(builder, name)(*entries, flags=["contract", "arcp", "nsz"]))


def _builtin(name: str) -> Callable[..., Any]:
    kind, full_name = ir.FunctionType(FLOATS, [FLOATS]), f"llvm.{name}.v{WIDTH}f32"
    return _each(lambda builder, x: builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [x]))


def _comparison(sign: str) -> Callable[..., Any]:
    return _each(lambda builder, a, b: builder.fcmp_ordered(sign, a, b))


def _extreme(sign: str) -> Callable[..., Any]:
    """A NaN in the first gives the second."""
    return _each(lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b))


_add, _subtract, _multiply = _arithmetic("fadd"), _arithmetic("fsub"), _arithmetic("fmul")


def _product(builder: Any, left: np.ndarray, right: np.ndarray) -> Any:
    columns = np.moveaxis(left, -1, 0)[(..., *[None] * (right.ndim - 1))]
    terms = (_multiply(builder, column, row) for column, row in zip(columns, right, strict=True))
    return reduce(lambda total, term: _add(builder, total, term), terms)


def _cross(builder: Any, a: np.ndarray, b: np.ndarray) -> Any:
    """Along the last axis."""
    next_, last = (..., [1, 2, 0]), (..., [2, 0, 1])
    return _subtract(builder, _multiply(builder, a[next_], b[last]), _multiply(builder, a[last], b[next_]))


def _define(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Extends an operator, or a function of NumPy's, to lanes."""

    @templates.infer_global(function)
    class Template(templates.AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            return _operation(emit, *kinds)[0] if any(isinstance(kind, LanesType) for kind in kinds) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _operation(emit, *signature.args)[1](context, builder, signature, values)

    mixed = [pair for other in (types.Number, types.BaseTuple) for pair in ((LanesType, other), (other, LanesType))]
    for kinds in [(LanesType,) * arity, *(mixed if arity == 2 else ())]:
        lower_builtin(function, *kinds)(lower)


for _name, _emit in {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    "truediv": _arithmetic("fdiv"),
    "matmul": _product,
    "and": _each(lambda builder, a, b: builder.and_(a, b)),
    "or": _each(lambda builder, a, b: builder.or_(a, b)),
}.items():
    _define(getattr(operator, f"__{_name}__"), 2, _emit)
    _define(getattr(operator, f"__i{_name}__"), 2, _emit)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), 2, _comparison(_sign))
_define(operator.neg, 1, _arithmetic("fneg"))
_define(operator.invert, 1, _each(lambda builder, mask: builder.not_(mask)))
_define(abs, 1, _builtin("fabs"))
_define(np.sqrt, 1, _builtin("sqrt"))
_define(np.floor, 1, _builtin("floor"))
_define(np.minimum, 2, _extreme("<"))
_define(np.maximum, 2, _extreme(">"))


@templates.infer
class _Index(templates.AbstractTemplate):
    key = "static_getitem"

    def generic(self, given: Any, keywords: Any) -> Any:
        kind, index = given
        if isinstance(kind, LanesType):
            return templates.signature(LanesType(np.empty(kind.shape)[index].shape, kind.is_mask), *given)
        return None


@lower_builtin("static_getitem", LanesType, types.Any)
def _index(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    chosen = _entries(context, builder, signature.args[0], values[0])[values[1]]
    return cgutils.pack_array(builder, list(np.asarray(chosen, dtype=object).flat))


@templates.infer_getattr
class _Transposed(templates.AttributeTemplate):
    key = LanesType

    def resolve_T(self, kind: LanesType) -> LanesType:
        return LanesType(kind.shape[::-1], kind.is_mask)


@lower_getattr(LanesType, "T")
def _transposed(context: Any, builder: Any, kind: LanesType, value: Any) -> Any:
    return cgutils.pack_array(builder, list(_entries(context, builder, kind, value).T.flat))


@intrinsic
def lanes(typing: Any, values: Any) -> Any:
    """As `np.array`, of a number or of nested tuples."""
    return _operation(lambda builder, entries: entries, values)


@intrinsic
def join(typing: Any, left: Any, right: Any) -> Any:
    """As `np.hstack`."""
    return _operation(lambda builder, *parts: np.hstack(parts), left, right)


@intrinsic
def cross(typing: Any, left: Any, right: Any) -> Any:
    return _operation(_cross, left, right)


@intrinsic
def outer(typing: Any, left: Any, right: Any) -> Any:
    return _operation(lambda builder, a, b: _multiply(builder, a[:, None], b), left, right)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _operation(_each(lambda builder, *entries: builder.select(*entries)), mask, chosen, otherwise)


@intrinsic
def row(typing: Any, value: Any, index: Any) -> Any:
    """`value[index]`, for an index that is not a constant."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = builder.bitcast(cgutils.alloca_once_value(builder, values[0]), result.stored().as_pointer())
        return builder.load(builder.gep(rows, [values[1]]))

    result = LanesType(value.shape[1:], value.is_mask)
    return result(value, types.intp), code


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    """For skipping work that would change no robot."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.extract_value(values[0], 0), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(LanesType((), is_mask=True)), code


@intrinsic
def gather(typing: Any, table: Any, first_row: Any, columns: Any) -> Any:
    """`table[first_row + lane, column]`, from a 2-D array in C order. Lanes beyond its end read its last row."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(table)(context, builder, values[0])
        height, width = cgutils.unpack_tuple(builder, array.shape)
        last, starts = builder.sub(height, height.type(1)), []
        for lane in range(WIDTH):
            own = builder.add(values[1], height.type(lane))
            own = builder.select(builder.icmp_signed("<", own, last), own, last)
            starts.append(builder.gep(array.data, [builder.mul(own, width)]))

        def read(builder: Any, places: Any) -> Any:
            places, found = builder.fptosi(places, ir.VectorType(cgutils.int32_t, WIDTH)), FLOATS(None)
            for lane, start in zip(map(cgutils.int32_t, range(WIDTH)), starts, strict=True):
                number = builder.load(builder.gep(start, [builder.extract_element(places, lane)]))
                found = builder.insert_element(found, context.cast(builder, number, table.dtype, types.float32), lane)
            return found

        found = _each(read)(builder, _entries(context, builder, columns, values[2]))
        return cgutils.pack_array(builder, list(np.asarray(found, dtype=object).flat))

    return LanesType(_blanks(columns).shape)(table, types.intp, columns), code
