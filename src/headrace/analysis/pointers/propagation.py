"""Carries sets along the copy edges of an acyclic graph, on any device."""

from itertools import pairwise

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.sets import END, HEADER, SIZE
from headrace.ops.arrays import Words, where
from headrace.ops.relations import group

_MEMO_ENTRIES = 1021
_MOST_WORKERS = 4096
_SCRATCH_WORDS = 1 << 24


@hr.struct
class Wave:
    """The nodes whose sets may grow in one round, and the slots that each reads.

    A slot holds a set: there is one for each node, and then one for each set that a node gets from outside the graph.
    """

    levels: hr.Out[hr.u32]
    """0 for a node that cannot grow. Any other has a higher level than the nodes that it reads."""
    starts: hr.Out[hr.u32]
    sources: hr.Out[hr.u32]


@hr.struct
class _Tasks:
    nodes: hr.In[hr.u32]
    starts: hr.In[hr.u32]
    sources: hr.In[hr.u32]
    passed_on: hr.In[hr.u32]
    """The set of each slot that its readers already hold."""


@hr.struct
class _Store:
    sets: hr.Out[hr.u32]
    arena: hr.Vector[hr.u32]
    scratch: hr.Out[hr.u32]
    """For each invocation: a dense row, the indices of its words that are not zero, and a memo of unions."""
    width: hr.u32


@hr.func
def _incoming(tasks: _Tasks, store: _Store, edge: hr.u32) -> hr.u32:
    slot = tasks.sources[edge]
    return 0 if store.sets[slot] == tasks.passed_on[slot] else store.sets[slot]


@hr.func
def _unite(tasks: _Tasks, store: _Store, node: hr.u32, row: hr.u32) -> hr.u32:
    """The union of a node's own set and those that come in. It is one of them if that one holds all the others."""
    listed, count, size, largest, previous = row + store.width, 0, 0, 0, 0
    last = tasks.starts[node + 1]
    for edge in range(tasks.starts[node], last + 1):
        part = store.sets[node] if edge == last else _incoming(tasks, store, edge)
        if part == previous or part == largest:
            continue
        previous = part
        if store.arena[part + SIZE] >= store.arena[largest + SIZE]:
            largest = part
        for entry in range(part + HEADER, store.arena[part + END], 2):
            index = store.arena[entry]
            held = store.scratch[row + index]
            if held == 0:
                store.scratch[listed + count] = index
                count += 1
            size += hr.popcount(store.arena[entry + 1] & ~held)
            store.scratch[row + index] = held | store.arena[entry + 1]
    made = 0 if size == store.arena[largest + SIZE] else store.arena.atomic_reserve(HEADER + 2 * count)
    if made + HEADER + 2 * count > len(store.arena.items):
        # The wave will run again with more room. Until then no node may name a set that was cut short.
        made = 0
    if made != 0:
        store.arena[made + END], store.arena[made + SIZE] = made + HEADER + 2 * count, size
    for position in range(count):
        index = store.scratch[listed + position]
        if made != 0:
            store.arena[made + HEADER + 2 * position] = index
            store.arena[made + HEADER + 2 * position + 1] = store.scratch[row + index]
        store.scratch[row + index] = 0
    own = store.sets[node]
    return made if made != 0 else own if size == store.arena[own + SIZE] else largest


@hr.kernel
def _pull(tasks: _Tasks, store: _Store, first: hr.u32, last: hr.u32, workers: hr.u32) -> None:
    """One invocation takes every `workers`-th task."""
    row = hr.global_id() * (2 * store.width + 3 * _MEMO_ENTRIES)
    for task in range(first + hr.global_id(), last, workers):
        node = tasks.nodes[task]
        # Most nodes unite only one or two sets, and many unite the same two, so unions of two are memoised.
        one, two, is_many = store.sets[node], 0, False
        for edge in range(tasks.starts[node], tasks.starts[node + 1]):
            part = _incoming(tasks, store, edge)
            if one == 0:
                one = part
            elif part != 0 and part != one and part != two:
                is_many = two != 0
                two = part
                if is_many:
                    break
        if two != 0:
            memo = row + 2 * store.width + 3 * ((one * 31 + two) % _MEMO_ENTRIES)
            if not is_many and store.scratch[memo] == one and store.scratch[memo + 1] == two:
                one = store.scratch[memo + 2]
            else:
                union = _unite(tasks, store, node, row)
                if not is_many:
                    store.scratch[memo], store.scratch[memo + 1], store.scratch[memo + 2] = one, two, union
                one = union
        store.sets[node] = one


def propagate(
    wave: Wave, sets: Words, passed_on: Words, arena: Words, width: int, device: hr.Device
) -> tuple[Words, Words]:
    """The arena and each slot's set, once every node of the wave holds what its sources do."""
    # set(N) ⊇ set(M) :- copy(M, N).
    worker_words = 2 * width + 3 * _MEMO_ENTRIES
    levels, starts, sources = map(np.asarray, (wave.levels, wave.starts, wave.sources))
    # Nodes are numbered in topological order, and one CPU core sweeps them sooner than several start for each level.
    nodes = where(levels != 0)
    bounds, workers = [0, len(nodes)], 1
    if device.is_gpu:
        by_level = group(int(levels.max(initial=0)), levels[nodes] - 1, nodes)
        nodes, bounds = by_level.values, by_level.starts.tolist()
        workers = max(1, min(int(by_level.counts.max(initial=1)), _MOST_WORKERS, _SCRATCH_WORDS // worker_words))
    tasks = _Tasks(*(device.array(each, copy=False) for each in (nodes, starts, sources[: starts[-1]], passed_on)))
    grown = hr.Vector(hr.u32, 2 * len(arena) + 16 * len(nodes), "points-to sets", device)
    grown.extend(arena)
    for _ in hr.retrying(grown):
        slots = device.array(sets)
        store = _Store(slots, grown, device.zeros(workers * worker_words), width)
        for first, last in pairwise(bounds):
            _pull.launch(tasks, store, first, last, workers, threads=min(workers, last - first), device=device)
    return grown.numpy(), slots.numpy(copy=False)
