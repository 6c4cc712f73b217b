"""Operations that copy values, bit for bit, to other places."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.errors import InputError, OutputTooLargeError
from headrace.ir.types import Scalar
from headrace.lang.generic import T, V, kernels
from headrace.ops.arrays import Mask, Words, whole_number
from headrace.ops.call import ELEMENTS, WIDTHS, Call, Input, bits_of, copy_rows, fill_words, for_every_type
from headrace.ops.conversion import KIND_OF, Values
from headrace.ops.declaration import array_op
from headrace.ops.laws import Law
from headrace.ops.samples import Draw
from headrace.ops.selection import SELECTION_KERNELS, Selection
from headrace.ops.tiles import GROUP_SIZE, launch_tiles, tile_bounds

MOST_BROADCAST_BYTES = 64 << 20

_TYPES = (*ELEMENTS, Scalar.BOOL)
_MASKS = (Scalar.BOOL, Scalar.U8)
_SIDE = 32


@kernels(WIDTHS, workgroup_size=GROUP_SIZE)
def gather_rows(values: hr.In[T], indices: hr.In[hr.u32], out: hr.Out[T]) -> None:
    """One invocation fetches one value."""
    out[hr.global_id()] = values[indices[hr.global_id()]]


@hr.kernel(workgroup_size=GROUP_SIZE)
def _claim(indices: hr.In[hr.u32], last_rows: hr.Out[hr.u32]) -> None:
    """One invocation takes one row, so that each place ends with the last row that names it."""
    hr.atomic_max(last_rows, indices[hr.global_id()], hr.global_id())


@kernels(WIDTHS, workgroup_size=GROUP_SIZE)
def _scatter_claimed(values: hr.In[T], indices: hr.In[hr.u32], last_rows: hr.In[hr.u32], out: hr.Out[T]) -> None:
    """One invocation stores one row's value, if it is the last for its place."""
    row = hr.global_id()
    if last_rows[indices[row]] == row:
        out[indices[row]] = values[row]


@kernels(WIDTHS)
def _scatter_in_order(values: hr.In[T], indices: hr.In[hr.u32], out: hr.Out[T]) -> None:
    """One invocation stores all the values, which on a CPU costs less than an atomic for each."""
    for row in range(len(values)):
        out[indices[row]] = values[row]


@hr.func
def _square(number: hr.u32, rows: hr.u32, columns: hr.u32) -> tuple[hr.u32, hr.u32, hr.u32, hr.u32]:
    """The top, bottom, left and right of one square of a table."""
    across = (columns + _SIDE - 1) // _SIDE
    top, bottom = tile_bounds(number // across, _SIDE, rows)
    left, right = tile_bounds(number % across, _SIDE, columns)
    return top, bottom, left, right


@kernels(WIDTHS, workgroup_size=GROUP_SIZE)
def _transpose_by_workgroup(table: hr.In[T], rows: hr.u32, columns: hr.u32, out: hr.Out[T]) -> None:
    """One invocation loads part of a column of its workgroup's square, and stores part of a row."""
    # The spare column spreads each column over the memory banks.
    square = hr.workgroup_array(V, _SIDE * (_SIDE + 1))
    top, bottom, left, right = _square(hr.group_id(), rows, columns)
    line, place = hr.local_id() // _SIDE, hr.local_id() % _SIDE
    if left + place < right:
        for row in range(top + line, bottom, GROUP_SIZE // _SIDE):
            square[(row - top) * (_SIDE + 1) + place] = table[row * columns + left + place]
    hr.barrier()
    if top + place < bottom:
        for column in range(left + line, right, GROUP_SIZE // _SIDE):
            out[column * rows + top + place] = square[place * (_SIDE + 1) + column - left]


@kernels(WIDTHS)
def _transpose_by_invocation(table: hr.In[T], rows: hr.u32, columns: hr.u32, out: hr.Out[T]) -> None:
    """One invocation moves one square."""
    top, bottom, left, right = _square(hr.global_id(), rows, columns)
    for column in range(left, right):
        for row in range(top, bottom):
            out[column * rows + row] = table[row * columns + column]


@array_op(
    "data_movement.broadcast",
    "(value: u32, count: u32) -> (copies: u32[])",
    reference=lambda value, count: np.full(count, value, np.uint32),
    kernels=[fill_words],
    sample=lambda draw: (draw.values(size=1).item(), draw.size),
    limits="At most 16,777,216 copies, which is 64 MiB. More raises `OutputTooLargeError` before any allocation.",
)
def broadcast(value: int, count: int, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """`count` little-endian copies of the value. The rest of a longer `out` stays untouched."""
    value, count = whole_number(value, "`value`"), whole_number(count, "`count`")
    if value > Scalar.U32.maximum:
        raise InputError(f"`value` is {value}, which does not fit a u32. Give at most {Scalar.U32.maximum}.")
    if (requested := count * np.dtype(np.uint32).itemsize) > MOST_BROADCAST_BYTES:
        raise OutputTooLargeError(requested, MOST_BROADCAST_BYTES)
    call = Call(device, out=out)
    call.fill(copies := call.output(count, np.uint32, out), value)
    return call.result(copies)


@array_op(
    "data_movement.gather",
    "(values: T[], indices: u32[]) -> (gathered: T[])",
    types=_TYPES,
    reference=np.take,
    kernels=[for_every_type(gather_rows)],
    sample=lambda draw: (draw.values(size=draw.size // 2 + 1), draw.indices(draw.size // 2 + 1)),
    limits="Refuses an index that is negative or past the values.",
)
def gather(values: Input, indices: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """`values[indices]`."""
    call = Call(device, values, indices, out=out)
    given = call.input(values, "`values`", _TYPES)
    places = call.indices(indices, given.size, "`indices`")
    gathered = call.output(places.size, given.dtype, out)
    call.launch(gather_rows, bits_of(given), places, bits_of(gathered), threads=places.size)
    return call.result(gathered)


def _scattered(target: NDArray[Any], indices: Words, values: NDArray[Any]) -> NDArray[Any]:
    result = target.copy()
    for index, value in zip(indices, values, strict=True):
        result[index] = value
    return result


@array_op(
    "data_movement.scatter",
    "(target: T[], indices: u32[], values: T[]) -> (updated: T[])",
    types=_TYPES,
    reference=_scattered,
    kernels=[_claim, *map(for_every_type, (copy_rows, _scatter_claimed, _scatter_in_order))],
    sample=lambda draw: (draw.values(), draw.indices(draw.size), draw.values()),
    limits="Refuses an index that is negative or past the target. Where an index repeats, its last value wins.",
)
def scatter(
    target: Input, indices: Input, values: Input, *, out: Values | None = None, device: hr.DeviceLike = None
) -> Values:
    """A copy of `target` with `values[i]` at `indices[i]`. With `out=target` it works in place."""
    call = Call(device, target, indices, values, out=out)
    base = call.input(target, "`target`", _TYPES)
    places = call.indices(indices, base.size, "`indices`")
    given = bits_of(call.input(values, "`values`", [KIND_OF[base.dtype]]))
    count = call.same_length(indices=places, values=given)
    in_place = out is target and out is not indices and out is not values
    updated = call.output(base.size, base.dtype, out, in_place=in_place)
    if not in_place:
        call.copy(base, updated)
    if call.device.is_gpu:
        call.launch(_claim, places, last_rows := call.scratch(base.size, fill=0), threads=count)
        call.launch(_scatter_claimed, given, places, last_rows, bits_of(updated), threads=count)
    else:
        call.launch(_scatter_in_order, given, places, bits_of(updated), threads=1)
    return call.result(updated)


def _select(call: Call, values: Input, mask: Input) -> tuple[hr.Array, Selection]:
    given, flags = call.input(values, "`values`", _TYPES), call.input(mask, "`mask`", _MASKS)
    call.same_length(values=given, mask=flags)
    return given, Selection(call, flags)


@array_op(
    "data_movement.compact",
    "(values: T[], mask: bool[]) -> (selected: T[])",
    types=_TYPES,
    reference=lambda values, mask: values[mask],
    kernels=SELECTION_KERNELS,
    limits="The mask is as long as the values. In a `u8` mask, all but 0 is true.",
)
def compact(values: Input, mask: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The values whose mask is true, in their order. Of a longer `out`, it gives the part that it wrote."""
    call = Call(device, values, mask, out=out)
    given, selection = _select(call, values, mask)
    selection.move(given, selected := call.output(selection.count, given.dtype, out))
    return call.result(selected)


def _partitioned(values: NDArray[Any], mask: Mask) -> tuple[NDArray[Any], int]:
    return np.concatenate([values[mask], values[~mask]]), int(mask.sum())


@array_op(
    "data_movement.partition",
    "(values: T[], mask: bool[]) -> (parted: T[], count: u32)",
    types=_TYPES,
    reference=_partitioned,
    kernels=SELECTION_KERNELS,
    limits="The mask is as long as the values. In a `u8` mask, all but 0 is true.",
)
def partition(
    values: Input, mask: Input, *, out: Values | None = None, device: hr.DeviceLike = None
) -> tuple[Values, int]:
    """The `count` values whose mask is true, then the others, each part in its order."""
    call = Call(device, values, mask, out=out)
    given, selection = _select(call, values, mask)
    selection.move(given, parted := call.output(given.size, given.dtype, out), keeps_rest=True)
    return call.result(parted), selection.count


def _table(draw: Draw) -> tuple[NDArray[Any]]:
    columns = int(draw.rng.integers(1, 2 * draw.size**0.5 + 2))
    rows = -(-draw.size // columns)
    return (draw.values(size=rows * columns).reshape(rows, columns),)


@array_op(
    "data_movement.transpose",
    "(table: T[,]) -> (transposed: T[,])",
    types=_TYPES,
    reference=np.transpose,
    kernels=map(for_every_type, (_transpose_by_workgroup, _transpose_by_invocation)),
    laws=[Law.involution()],
    sample=_table,
    limits="Takes two dimensions. `out` has exactly the shape of the result.",
)
def transpose(table: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The table with its rows as columns, in C order."""
    call = Call(device, table, out=out)
    given = call.input(table, "`table`", _TYPES, ndim=2)
    rows, columns = given.shape
    transposed = call.output((columns, rows), given.dtype, out)
    arguments, squares = (bits_of(given), rows, columns, bits_of(transposed)), -(-rows // _SIDE) * -(-columns // _SIDE)
    launch_tiles(call, _transpose_by_workgroup, _transpose_by_invocation, *arguments, tiles=squares)
    return call.result(transposed)
