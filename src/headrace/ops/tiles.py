"""Folds each tile of an array into one value. Reductions and scans repeat this, level by level.

A tile is a consecutive part of an array. On a GPU a workgroup takes one, and each of its threads takes a column: every
`GROUP_SIZE`th element, so that neighbouring threads read neighbouring memory. On a CPU one invocation takes a tile.
"""

from headrace import lang as hr
from headrace.ir.types import SUBGROUP_SIZE, Scalar
from headrace.lang.generic import HIGHEST, IS_FLOAT, LOWEST, NUMBERS, T, kernels
from headrace.ops.call import Call, Kernels

GROUP_SIZE = 256
GROUP_BITS = 8
SUBGROUPS = GROUP_SIZE // SUBGROUP_SIZE
SUBGROUP_BITS = 5

SUM, MIN, MAX = range(3)


@hr.func
def _is_nan(value: T) -> bool:
    if IS_FLOAT:
        # A WebGPU compiler may assume that no float is NaN.
        return hr.bitcast(hr.u32, value) & 0x7FFFFFFF > 0x7F800000
    return False


@hr.func
def identity(operation: hr.u32) -> T:
    return T(0) if operation == SUM else T(HIGHEST if operation == MIN else LOWEST)


@hr.func
def combine(operation: hr.u32, total: T, value: T) -> T:
    if operation == SUM:
        return total + value
    if operation == MIN:
        return value if value < total or _is_nan(value) else total
    return value if value > total or _is_nan(value) else total


@hr.func
def _fold_loop(operation: hr.u32, total: T, values: hr.In[T], start: hr.u32, end: hr.u32) -> T:
    for index in range(start, end):
        total = combine(operation, total, values[index])
    return total


@hr.func
def fold_run(operation: hr.u32, total: T, values: hr.In[T], start: hr.u32, end: hr.u32) -> T:
    """One loop for each operation, since a loop that tests the operation does not vectorise."""
    if operation == SUM:
        return _fold_loop(SUM, total, values, start, end)
    if operation == MIN:
        return _fold_loop(MIN, total, values, start, end)
    return _fold_loop(MAX, total, values, start, end)


@hr.func
def tile_bounds(tile: hr.u32, size: hr.u32, length: hr.u32) -> tuple[hr.u32, hr.u32]:
    return tile * size, min(tile * size + size, length)


@hr.func
def _fold_column(operation: hr.u32, partial: hr.Out[T], first: hr.u32) -> T:
    """Folds four values, a quarter of the workgroup apart, as a tree."""
    even = combine(operation, partial[first], partial[first + GROUP_SIZE // 2])
    odd = combine(operation, partial[first + GROUP_SIZE // 4], partial[first + 3 * GROUP_SIZE // 4])
    return combine(operation, even, odd)


@hr.func
def workgroup_fold(operation: hr.u32, partial: hr.Out[T], value: T) -> T:
    """Gives thread 0 the fold of all threads' values: the lower half takes in the upper, until one is left.

    `partial` is a workgroup array of `GROUP_SIZE`.
    """
    thread = hr.local_id()
    partial[thread] = value
    hr.barrier()
    if thread < SUBGROUP_SIZE:
        lower, upper = (
            _fold_column(operation, partial, thread),
            _fold_column(operation, partial, thread + SUBGROUP_SIZE),
        )
        value = combine(operation, lower, upper)
    if operation == SUM:
        value = hr.subgroup_sum(value)
    else:
        # `subgroup_min` and `subgroup_max` may drop a NaN.
        for level in reversed(range(SUBGROUP_BITS)):
            value = combine(operation, value, hr.subgroup_shuffle(value, thread + (1 << level)))
    return value


@hr.func
def sum_of_earlier_subgroups(totals: hr.Out[T], total: T) -> T:
    """The last lane of each subgroup gives its total. `totals` is a workgroup array with a place for each."""
    subgroup, earlier = hr.local_id() // SUBGROUP_SIZE, T(0)
    if hr.local_id() % SUBGROUP_SIZE == SUBGROUP_SIZE - 1:
        totals[subgroup] = total
    hr.barrier()
    for other in range(subgroup):
        earlier += totals[other]
    return earlier


@hr.func
def workgroup_scan(totals: hr.Out[T], value: T) -> T:
    """Gives each thread the sum of the earlier threads' values. `totals` has a place for each subgroup."""
    lane = hr.local_id() % SUBGROUP_SIZE
    for level in range(SUBGROUP_BITS):
        lower = hr.subgroup_shuffle(value, lane - (1 << level))
        if lane >= 1 << level:
            value += lower
    # Subtracting a thread's own value would lose the low digits of a float.
    before = hr.subgroup_shuffle(value, lane - 1)
    return sum_of_earlier_subgroups(totals, value) + (before if lane > 0 else 0)


@kernels(NUMBERS, workgroup_size=GROUP_SIZE)
def _fold_by_workgroup(values: hr.In[T], size: hr.u32, operation: hr.u32, totals: hr.Out[T]) -> None:
    """One invocation folds one column of its workgroup's tile."""
    partial = hr.workgroup_array(T, GROUP_SIZE)
    start, end = tile_bounds(hr.group_id(), size, len(values))
    total = identity(operation)
    for index in range(start + hr.local_id(), end, GROUP_SIZE):
        total = combine(operation, total, values[index])
    total = workgroup_fold(operation, partial, total)
    if hr.local_id() == 0:
        totals[hr.group_id()] = total


@hr.func
def _ordered(bits: hr.i32) -> hr.i32:
    """Maps the bits of floats to integers in the same order, and back."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


@hr.func
def _extreme_float(operation: hr.u32, values: hr.In[T], start: hr.u32, end: hr.u32) -> T:
    """Compares as integers, since a comparison that must notice NaN does not vectorise."""
    best, magnitude = _ordered(hr.bitcast(hr.i32, identity(operation))), hr.i32(0)
    for index in range(start, end):
        bits = hr.bitcast(hr.i32, values[index])
        best = min(best, _ordered(bits)) if operation == MIN else max(best, _ordered(bits))
        magnitude = max(magnitude, bits & 0x7FFFFFFF)
    return hr.bitcast(T, magnitude if magnitude > 0x7F800000 else _ordered(best))


def _make_fold_by_invocation(operation: int) -> dict[Scalar, hr.Kernel]:
    """The operation is a constant here, or the loops would not vectorise."""
    is_sum = operation == SUM

    @kernels(NUMBERS, workgroup_size=1)
    def fold_by_invocation(values: hr.In[T], size: hr.u32, totals: hr.Out[T]) -> None:
        """One invocation folds one tile. It adds floats in the order that a GPU does, so they round the same."""
        partial = hr.workgroup_array(T, GROUP_SIZE)
        start, end = tile_bounds(hr.global_id(), size, len(values))
        total = identity(operation)
        if not IS_FLOAT:
            total = fold_run(operation, total, values, start, end)
        elif not is_sum:
            total = _extreme_float(operation, values, start, end)
        else:
            for thread in range(GROUP_SIZE):
                partial[thread] = total
            for row in range(start, end, GROUP_SIZE):
                for thread in range(min(GROUP_SIZE, end - row)):
                    partial[thread] = combine(operation, partial[thread], values[row + thread])
            for level in reversed(range(GROUP_BITS)):
                for thread in range(1 << level):
                    partial[thread] = combine(operation, partial[thread], partial[thread + (1 << level)])
            total = partial[0]
        totals[hr.global_id()] = total

    return fold_by_invocation


_FOLD_BY_INVOCATION = {operation: _make_fold_by_invocation(operation) for operation in (SUM, MIN, MAX)}


def fold_kernels(operation: int) -> tuple[dict[Scalar, hr.Kernel], ...]:
    return _fold_by_workgroup, _FOLD_BY_INVOCATION[operation]


def tile_count(length: int, size: int) -> int:
    """An empty array has one tile, so that something writes its result."""
    return max(-(-length // size), 1)


def launch_tiles(call: Call, on_gpu: Kernels, on_cpu: Kernels, *arguments: object, tiles: int) -> None:
    """Gives each tile a workgroup on a GPU, and one invocation on a CPU."""
    if call.device.is_gpu:
        call.launch(on_gpu, *arguments, threads=tiles * GROUP_SIZE)
    else:
        call.launch(on_cpu, *arguments, threads=tiles)


def fold_tiles(call: Call, values: hr.Array, size: int, operation: int) -> hr.Array:
    totals = call.scratch(tile_count(values.size, size), values.dtype)
    if call.device.is_gpu:
        call.launch(_fold_by_workgroup, values, size, operation, totals, threads=totals.size * GROUP_SIZE)
    else:
        call.launch(_FOLD_BY_INVOCATION[operation], values, size, totals, threads=totals.size)
    return totals
