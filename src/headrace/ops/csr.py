"""Graphs in compressed sparse rows: the successors of node `n` are `targets[starts[n] : starts[n + 1]]`."""

import numpy as np

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Words, owners, starts_of, whole_number
from headrace.ops.call import Call, Input
from headrace.ops.conversion import Values
from headrace.ops.counting import counting_sort
from headrace.ops.declaration import array_op
from headrace.ops.radix import RADIX_KERNELS, radix_sort
from headrace.ops.samples import Draw

CSR_RULE = "`starts` must run from 0 to the number of edges and never fall."


@hr.kernel(workgroup_size=256)
def find_bad_start(starts: hr.In[hr.u32], edge_count: hr.u32, first_row: hr.Out[hr.u32]) -> None:
    """One invocation checks one start."""
    row = hr.global_id()
    is_in_order = starts[0] == 0 if row == 0 else starts[row - 1] <= starts[row]
    if not is_in_order or (row == len(starts) - 1 and starts[row] != edge_count):
        hr.atomic_min(first_row, 0, row)


def checked_csr(call: Call, starts: Input, targets: Input) -> tuple[hr.Array, hr.Array]:
    bounds = call.indices(starts, MAX_ELEMENTS + 1, "`starts`")
    if not bounds.size:
        raise InputError("`starts` is empty. Give one start per node, and then the number of edges.")
    ends = call.indices(targets, bounds.size - 1, "`targets`")
    if (row := call.first_bad_row(find_bad_start, bounds, ends.size, threads=bounds.size)) is not None:
        raise InputError(f"`starts`, row {row}: the value does not fit a graph of {ends.size} edges. {CSR_RULE}")
    return bounds, ends


@hr.func
def _count_below(ascending: hr.In[hr.u32], limit: hr.u32) -> hr.u32:
    low, high = 0, len(ascending)
    while low < high:
        middle = low + (high - low) // 2
        if ascending[middle] < limit:
            low = middle + 1
        else:
            high = middle
    return low


@hr.kernel(workgroup_size=256)
def _find_starts(sorted_sources: hr.In[hr.u32], starts: hr.Out[hr.u32]) -> None:
    """One invocation finds where one node's edges start."""
    starts[hr.global_id()] = _count_below(sorted_sources, hr.global_id())


@hr.kernel(workgroup_size=256)
def _find_sources(starts: hr.In[hr.u32], sources: hr.Out[hr.u32]) -> None:
    """One invocation finds the source of one edge, so that a node with many edges is no bottleneck."""
    sources[hr.global_id()] = _count_below(starts, hr.global_id() + 1) - 1


@hr.kernel
def _repeat_sources(starts: hr.In[hr.u32], sources: hr.Out[hr.u32]) -> None:
    """One invocation writes one node as the source of all its edges."""
    node = hr.global_id()
    for edge in range(starts[node], starts[node + 1]):
        sources[edge] = node


def _build(call: Call, sources: hr.Array, targets: hr.Array, starts: hr.Array, out: object) -> tuple[Values, Values]:
    grouped = call.output(targets.size, np.uint32, out)
    if call.device.is_gpu:
        sorted_sources = call.scratch(sources.size)
        radix_sort(call, [sources, targets], [sorted_sources, grouped], key_bits=(starts.size - 2).bit_length())
        call.launch(_find_starts, sorted_sources, starts, threads=starts.size)
    else:
        call.fill(starts, 0)
        call.launch(counting_sort, sources, targets, starts, grouped, threads=1)
    return call.result(starts), call.result(grouped)


_BUILD_KERNELS = (counting_sort, *RADIX_KERNELS, _find_starts)


def _built(node_count: int, sources: Words, targets: Words) -> tuple[Words, Words]:
    return starts_of(np.bincount(sources, minlength=node_count)), targets[np.argsort(sources, kind="stable")]


def _sample_edges(draw: Draw) -> tuple[int, Words, Words]:
    """Node 0 is a hub, and some nodes have no edges."""
    node_count = (draw.size + 1) // 2
    return node_count, draw.indices(node_count) * (draw.indices(3) != 0), draw.indices(node_count)


def sample_csr(draw: Draw) -> tuple[Words, Words]:
    return _built(*_sample_edges(draw))


@array_op(
    "graph.csr_build",
    "(node_count: u32, sources: u32[], targets: u32[]) -> (starts: u32[], targets: u32[])",
    reference=_built,
    kernels=_BUILD_KERNELS,
    sample=_sample_edges,
    limits="Sources and targets must be equally many, and below `node_count`.",
)
def csr_build(
    node_count: int,
    sources: Input,
    targets: Input,
    *,
    out: tuple[Values, Values] | None = None,
    device: hr.DeviceLike = None,
) -> tuple[Values, Values]:
    """The edges by source: those of node `n` go to `targets[starts[n] : starts[n + 1]]`, in their given order.

    Repeats and self-loops are kept.
    """
    node_count = whole_number(node_count, "`node_count`")
    call = Call(device, sources, targets, out=out)
    starts_out, targets_out = call.pair(out)
    starts = call.output(node_count + 1, np.uint32, starts_out)
    near, far = call.indices(sources, node_count, "`sources`"), call.indices(targets, node_count, "`targets`")
    call.same_length(sources=near, targets=far)
    return _build(call, near, far, starts, targets_out)


@array_op(
    "graph.csr_transpose",
    "(starts: u32[], targets: u32[]) -> (starts: u32[], targets: u32[])",
    reference=lambda starts, targets: _built(len(starts) - 1, targets, owners(starts)),
    kernels=[_repeat_sources, _find_sources, *_BUILD_KERNELS, find_bad_start],
    sample=sample_csr,
    limits=f"{CSR_RULE} Targets must be nodes.",
)
def csr_transpose(
    starts: Input, targets: Input, *, out: tuple[Values, Values] | None = None, device: hr.DeviceLike = None
) -> tuple[Values, Values]:
    """The graph with every edge reversed. Each node's new targets are in ascending order."""
    call = Call(device, starts, targets, out=out)
    starts_out, targets_out = call.pair(out)
    bounds, ends = checked_csr(call, starts, targets)
    sources = call.scratch(ends.size)
    if call.device.is_gpu:
        call.launch(_find_sources, bounds, sources, threads=sources.size)
    else:
        call.launch(_repeat_sources, bounds, sources, threads=bounds.size - 1)
    return _build(call, ends, sources, call.output(bounds.size, np.uint32, starts_out), targets_out)
