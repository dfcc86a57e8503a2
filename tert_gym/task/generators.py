"""Each robot's random generator, and draws from thousands of them in one call."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from tert_gym.compiling import Kernel

_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Generators:
    """A draw for many robots gives what each one's own generator would, and moves it on alike."""

    def __init__(self, count: int) -> None:
        self._rngs: dict[int, np.random.Generator] = {}
        self._addresses = np.zeros(count, dtype=np.uintp)  # of NumPy's `bitgen_t`

    def __getitem__(self, robot: int) -> np.random.Generator:
        return self._rngs[robot]

    def __setitem__(self, robot: int, rng: np.random.Generator) -> None:
        self._rngs[robot], self._addresses[robot] = rng, _open_capsule(rng.bit_generator.capsule, b"BitGenerator")

    def shares(self, robots: np.ndarray, size: int) -> np.ndarray:
        """(k, size) in [0, 1), as `rng.random`."""
        return (self._words(robots, size) >> 11) * 2.0**-53

    def shorts(self, robots: np.ndarray, size: int) -> np.ndarray:
        """At least (k, size) int16. Four from each word make these far cheaper than floats."""
        return self._words(robots, (size + 3) // 4).view(np.int16)

    def _words(self, robots: np.ndarray, size: int) -> np.ndarray:
        words = np.empty((len(robots), size), dtype=np.uint64)
        _draw(self._addresses[robots], words)
        return words


@intrinsic
def _next_word(typing: Any, address: Any) -> Any:
    """A `bitgen_t` begins with its state, and the function that gives 64 bits from it."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = ir.FunctionType(ir.IntType(64), [cgutils.voidptr_t])
        struct = ir.LiteralStructType([cgutils.voidptr_t, function.as_pointer()])
        state, draw = cgutils.unpack_tuple(builder, builder.load(builder.inttoptr(values[0], struct.as_pointer())))
        return builder.call(draw, [state])

    return types.uint64(address), code


@Kernel
def _draw(addresses: np.ndarray, words: np.ndarray) -> None:
    for robot, address in enumerate(addresses):
        if address == 0:
            raise ValueError("a robot has no generator yet")
        for index in range(words.shape[1]):
            words[robot, index] = _next_word(address)
