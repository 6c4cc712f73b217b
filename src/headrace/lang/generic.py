"""Functions and kernels of the package that are written once for several types.

A name below stands for whatever suits the type that the function is specialised to.
"""

import math
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from headrace.ir.types import Scalar
from headrace.lang.kernels import Kernel, PythonKernel
from headrace.lang.source import SourceFunction
from headrace.lang.types import ELEMENT, PerType, class_of

INTEGERS = (Scalar.U32, Scalar.I32, Scalar.U64)
NUMBERS = (*INTEGERS, Scalar.F32)
"""Those that the package's operations take."""


def _value_type(kind: Scalar) -> type:
    return class_of(Scalar.U32 if kind is Scalar.U8 else kind)


if TYPE_CHECKING:
    T = int
    V = int
else:
    T = ELEMENT
    V = PerType(_value_type)
    """What a load from a buffer of `T` gives."""

BITS: Any = PerType(lambda kind: kind.bits)
ONES: Any = PerType(lambda kind: class_of(kind)(-1))
IS_FLOAT: Any = PerType(lambda kind: kind is Scalar.F32)
IS_SIGNED: Any = PerType(lambda kind: kind is Scalar.I32)
LOWEST: Any = PerType(lambda kind: _value_type(kind)(-math.inf if kind is Scalar.F32 else kind.minimum))
HIGHEST: Any = PerType(lambda kind: _value_type(kind)(math.inf if kind is Scalar.F32 else kind.maximum))


def kernels(
    types: Iterable[Scalar], *, workgroup_size: int = 64
) -> Callable[[Callable[..., None]], dict[Scalar, Kernel]]:
    """Like `@hr.kernel`, but makes a kernel for each of the types."""
    frame = sys._getframe(1)

    def decorate(function: Callable[..., None]) -> dict[Scalar, Kernel]:
        source = SourceFunction(function, frame)
        return {kind: PythonKernel(source.specialized(kind), workgroup_size) for kind in types}

    return decorate
