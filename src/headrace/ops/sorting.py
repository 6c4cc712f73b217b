"""Stable ascending sorts, in NumPy's order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.ir.types import Scalar
from headrace.lang.generic import kernels
from headrace.ops.call import ELEMENTS, Call, Input, bits_of, for_every_type
from headrace.ops.conversion import KIND_OF, Values
from headrace.ops.data_movement import gather_rows
from headrace.ops.declaration import array_op
from headrace.ops.laws import Law
from headrace.ops.radix import RADIX_KERNELS, number_rows, radix_sort
from headrace.ops.radix.digits import Bits, rank
from headrace.ops.selection import SELECTION_KERNELS, Selection


@kernels(ELEMENTS, workgroup_size=256)
def _mark_first(ascending: hr.In[Bits], is_first: hr.Out[hr.u8]) -> None:
    """One invocation compares one value with the one before it."""
    row = hr.global_id()
    is_first[row] = hr.u32(row == 0 or rank(ascending[row - 1]) != rank(ascending[row]))


@array_op(
    "sort.keys",
    "(values: T[]) -> (ascending: T[])",
    types=ELEMENTS,
    reference=lambda values: np.sort(values, kind="stable"),
    kernels=RADIX_KERNELS,
    laws=[Law.idempotent(unary=True)],
    limits="Takes scratch memory of about the size of the input.",
)
def sort(values: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The values in ascending order. NaNs come last, the two zeros are equal, and equal values keep their order."""
    call = Call(device, values, out=out)
    given = call.input(values, "`values`", ELEMENTS)
    radix_sort(call, [given], [ascending := call.output(given.size, given.dtype, out)])
    return call.result(ascending)


def _sorted_by_key(keys: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    order = np.argsort(keys, kind="stable")
    return keys[order], values[order]


@array_op(
    "sort.key_value",
    "(keys: T[], values: T[]) -> (keys: T[], values: T[])",
    types=ELEMENTS,
    reference=_sorted_by_key,
    kernels=[*RADIX_KERNELS, number_rows, for_every_type(gather_rows)],
    limits="One value per key. Takes scratch memory of the size of the keys, and 4 to 12 bytes more for each.",
)
def sort_by_key(
    keys: Input, values: Input, *, out: tuple[Values, Values] | None = None, device: hr.DeviceLike = None
) -> tuple[Values, Values]:
    """The keys as `sort` orders them, and each key's value beside it. Values of equal keys keep their order.

    The values may have another type than the keys, `bool` included.
    """
    call = Call(device, keys, values, out=out)
    keys = call.input(keys, "`keys`", ELEMENTS)
    values = call.input(values, "`values`", (*ELEMENTS, Scalar.BOOL))
    count, (keys_out, values_out) = call.same_length(keys=keys, values=values), call.pair(out)
    ascending, moved = call.output(count, keys.dtype, keys_out), call.output(count, values.dtype, values_out)
    if values.dtype.itemsize == 4:
        radix_sort(call, [keys, values], [ascending, moved])
    else:
        rows, order = call.scratch(count), call.scratch(count)
        call.launch(number_rows, rows, threads=count)
        radix_sort(call, [keys, rows], [ascending, order])
        call.launch(gather_rows, bits_of(values), order, bits_of(moved), threads=count)
    return call.result(ascending), call.result(moved)


@array_op(
    "sort.unique",
    "(values: T[]) -> (distinct: T[])",
    types=ELEMENTS,
    reference=np.unique,
    kernels=[*RADIX_KERNELS, _mark_first, *SELECTION_KERNELS],
    laws=[Law.idempotent(unary=True)],
    limits="`out` needs room for the distinct values only. Takes scratch memory of two to three times the input.",
)
def unique(values: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """Each value once, as `sort` orders them. The first zero stands for both, and the first NaN for all."""
    call = Call(device, values, out=out)
    given = call.input(values, "`values`", ELEMENTS)
    ascending, is_first = call.scratch(given.size, given.dtype), call.scratch(given.size, np.uint8)
    radix_sort(call, [given], [ascending])
    call.launch(_mark_first[KIND_OF[given.dtype]], bits_of(ascending), is_first, threads=given.size)
    firsts = Selection(call, is_first)
    firsts.move(ascending, distinct := call.output(firsts.count, given.dtype, out))
    return call.result(distinct)
