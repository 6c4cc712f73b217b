"""Carries sets along the copy edges of an acyclic graph, on any device."""

from itertools import pairwise
from typing import cast

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.sets import END, HEADER
from headrace.analysis.pointers.unions import FEWEST_MEMOS, MOST_MEMOS, Store, add_to_row, take_row, unite
from headrace.graphs.placement import device_for_round
from headrace.ops.arrays import Words, where
from headrace.ops.call import Call
from headrace.ops.relations import group

_MOST_WORKERS = 4096
_SCRATCH_WORDS = 1 << 24
_SHORT = HEADER + 2 * 16
"""The length of a set that costs about as much to add to a row as to look up in a memo."""
_CORE_SECONDS_PER_READ = 1e-7
_CALLS_BESIDE_LEVELS = 20
_WORDS_MOVED_PER_READ = 16
"""Mostly of new sets. Each of a GPU's invocations has its own memos, so they make many sets more than once."""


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


@hr.func
def _incoming(tasks: _Tasks, store: Store, edge: hr.u32) -> hr.u32:
    slot = tasks.sources[edge]
    return 0 if store.sets[slot] == tasks.passed_on[slot] else store.sets[slot]


@hr.func
def _is_long(store: Store, chosen: hr.u32) -> bool:
    return store.arena[chosen + END] - chosen > _SHORT


@hr.kernel
def _pull(tasks: _Tasks, store: Store, first: hr.u32, last: hr.u32, workers: hr.u32) -> None:
    """One invocation takes every `workers`-th task.

    Many nodes unite the same few long sets. So those are taken two at a time, and equal results get one name.
    """
    worker = hr.global_id()
    for task in range(first + worker, last, workers):
        node, short, count, has_long = tasks.nodes[task], 0, 0, False
        for edge in range(tasks.starts[node], tasks.starts[node + 1]):
            part = _incoming(tasks, store, edge)
            if _is_long(store, part):
                has_long = True
            elif short == 0:
                short = part
            elif part != 0 and part != short:
                count = add_to_row(store, worker, count, part)
        if count != 0:
            short = take_row(store, worker, add_to_row(store, worker, count, short), short, short)
        union = store.sets[node]
        for edge in range(tasks.starts[node], tasks.starts[node + 1] if has_long else 0):
            if _is_long(store, _incoming(tasks, store, edge)):
                union = unite(store, worker, union, _incoming(tasks, store, edge))
        store.sets[node] = unite(store, worker, union, short)


@hr.kernel(workgroup_size=256)
def _fill_arena(words: hr.In[hr.u32], arena: hr.Vector[hr.u32]) -> None:
    """One invocation copies one word into an empty arena."""
    arena[hr.global_id()] = words[hr.global_id()]
    if hr.global_id() == 0:
        arena.atomic_reserve(len(words))


def _resident_copy(arena: hr.Vector[hr.u32], room: int, device: hr.Device) -> hr.Vector[hr.u32]:
    """`extend` would upload the room as well, which is several times the sets."""
    copy = hr.Vector(hr.u32, len(arena) + room, "points-to sets", device)
    copy.make_room(len(arena) + room)
    _fill_arena.launch(arena.numpy(), copy, threads=len(arena), device=device)
    return copy


def _take_new_sets(arena: hr.Vector[hr.u32], copy: hr.Vector[hr.u32], device: hr.Device) -> None:
    call, new = Call(device), device.empty(len(copy) - len(arena))
    call.copy(cast(hr.Array, copy.items), new, start=len(arena))
    arena.extend(new.numpy(copy=False))


def propagate(
    wave: Wave, sets: Words, passed_on: Words, arena: hr.Vector[hr.u32], width: int, device: hr.Device
) -> Words:
    """Each slot's set, once every node of the wave holds what its sources do. New sets are added to the arena."""
    # set(N) ⊇ set(M) :- copy(M, N).
    levels, starts, sources = map(np.asarray, (wave.levels, wave.starts, wave.sources))
    depth, reads = int(levels.max(initial=0)), int(starts[-1])
    # The host resolves accesses between two waves, and reads and adds sets as it does, so they cannot stay on a GPU.
    device = device_for_round(
        device,
        core_seconds=_CORE_SECONDS_PER_READ * reads,
        calls=depth + _CALLS_BESIDE_LEVELS,
        words_moved=2 * len(arena) + 4 * len(sets) + _WORDS_MOVED_PER_READ * reads,
    )
    # Nodes are numbered in topological order, and one CPU core sweeps them sooner than several start for each level.
    nodes = where(levels != 0)
    bounds, workers = [0, len(nodes)], 1
    if device.is_gpu:
        by_level = group(depth, levels[nodes] - 1, nodes)
        nodes, bounds = by_level.values, by_level.starts.tolist()
        most = min(_MOST_WORKERS, _SCRATCH_WORDS // (2 * width + 4 * FEWEST_MEMOS))
        workers = max(1, min(int(by_level.counts.max(initial=1)), most))
    memo_count = min(max(2 * len(nodes) // workers, FEWEST_MEMOS), MOST_MEMOS) | 1
    tasks = _Tasks(*(device.array(each, copy=False) for each in (nodes, starts, sources[:reads], passed_on)))
    grown, room = arena, len(arena) + 16 * len(nodes)
    if device.is_gpu:
        grown = _resident_copy(arena, room, device)
    else:
        arena.make_room(room)
    for _ in hr.retrying(grown):
        slots, memos = device.array(sets), device.zeros(4 * workers * memo_count)
        store = Store(slots, grown, device.zeros(2 * width * workers), memos, width, memo_count)
        for first, last in pairwise(bounds):
            _pull.launch(tasks, store, first, last, workers, threads=min(workers, last - first), device=device)
    if grown is not arena:
        _take_new_sets(arena, grown, device)
    return slots.numpy(copy=False)
