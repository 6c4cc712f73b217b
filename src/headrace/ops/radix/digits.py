"""What the kernels of a radix sort share: the order of keys, and the arguments of a pass."""

from typing import TYPE_CHECKING

from headrace import lang as hr
from headrace.ir.types import Scalar
from headrace.lang.generic import IS_FLOAT, IS_SIGNED
from headrace.lang.types import PerType, class_of

DIGIT_BITS = 8
DIGITS = 1 << DIGIT_BITS
_SIGN = 0x80000000
_INFINITY = 0x7F800000

if TYPE_CHECKING:
    Bits = int
    Rank = int
else:
    Bits = PerType(lambda kind: class_of(Scalar.U32 if kind.bits == 32 else kind))
    """How a key is held. A float moves as its bits, since a GPU may alter a NaN or a denormal that it loads."""
    Rank = PerType(lambda kind: hr.u64 if kind is Scalar.U64 else hr.u32)


@hr.func
def rank(key: Rank) -> Rank:
    """An unsigned number that is ordered as the key is. The zeros share one, and all NaNs the highest."""
    if IS_FLOAT:
        magnitude = key & (_SIGN - 1)
        ranked = _SIGN + magnitude if key < _SIGN else _SIGN - magnitude
        return 0xFFFFFFFF if magnitude > _INFINITY else ranked
    if IS_SIGNED:
        return key ^ _SIGN
    return key


@hr.struct
class Pass:
    keys: hr.In[Bits]
    values: hr.In[hr.u32]
    """Empty if only keys are sorted."""
    shift: hr.u32
    tile_size: hr.u32
    tile_count: hr.u32


@hr.struct
class Rows:
    keys: hr.Out[Bits]
    values: hr.Out[hr.u32]
    """Empty if only keys are sorted."""


@hr.func
def digit_of(key: Rank, shift: hr.u32) -> hr.u32:
    return hr.u32(rank(key) >> Rank(shift)) % DIGITS
