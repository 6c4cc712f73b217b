"""Carries sets along the copy edges of an acyclic graph, on any device."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.sets import END, HASH, HEADER, MOVED_TO, SIZE
from headrace.errors import LimitError
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Words

_MEMO_ENTRIES = 1021
_MOST_LANES = 4096
_SCRATCH_WORDS = 1 << 24


@dataclass(frozen=True)
class Wave:
    """The nodes whose sets may grow, in topological order, each with the slots that it reads."""

    nodes: Words
    starts: Words
    sources: Words
    level_starts: Words
    """No node reads another of its level."""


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
    arena: hr.Out[hr.u32]
    used: hr.Out[hr.u32]
    """Past the arena's length once it has overflowed."""
    scratch: hr.Out[hr.u32]
    """For each lane: a dense row, the indices of its words that are not zero, and a memo of unions."""
    width: hr.u32


@hr.func
def _incoming(tasks: _Tasks, store: _Store, edge: hr.u32) -> hr.u32:
    slot = tasks.sources[edge]
    return 0 if store.sets[slot] == tasks.passed_on[slot] else store.sets[slot]


@hr.func
def _allocate(store: _Store, length: hr.u32) -> hr.u32:
    """Room for a set, or 0."""
    if hr.atomic_load(store.used, 0) > len(store.arena):
        return 0
    start = hr.atomic_add(store.used, 0, length)
    return start if start + length <= len(store.arena) else 0


@hr.func
def _unite(tasks: _Tasks, store: _Store, task: hr.u32, row: hr.u32) -> hr.u32:
    """The union of a node's own set and those that come in. It is one of them if that one holds all the others."""
    listed, count, size, largest, previous = row + store.width, 0, 0, 0, 0
    last = tasks.starts[task + 1]
    for edge in range(tasks.starts[task], last + 1):
        part = store.sets[tasks.nodes[task]] if edge == last else _incoming(tasks, store, edge)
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
    made = 0 if size == store.arena[largest + SIZE] else _allocate(store, HEADER + 2 * count)
    if made != 0:
        store.arena[made + END], store.arena[made + SIZE] = made + HEADER + 2 * count, size
        store.arena[made + MOVED_TO], store.arena[made + HASH] = 0, 0
    for position in range(count):
        index = store.scratch[listed + position]
        if made != 0:
            store.arena[made + HEADER + 2 * position] = index
            store.arena[made + HEADER + 2 * position + 1] = store.scratch[row + index]
        store.scratch[row + index] = 0
    own = store.sets[tasks.nodes[task]]
    return made if made != 0 else own if size == store.arena[own + SIZE] else largest


@hr.kernel
def _pull(tasks: _Tasks, store: _Store, first: hr.u32, last: hr.u32, lanes: hr.u32) -> None:
    """One invocation takes every `lanes`-th task."""
    row = hr.global_id() * (2 * store.width + 3 * _MEMO_ENTRIES)
    for task in range(first + hr.global_id(), last, lanes):
        # Most nodes see one set, or the same two as many others do.
        one, two, is_many = store.sets[tasks.nodes[task]], 0, False
        for edge in range(tasks.starts[task], tasks.starts[task + 1]):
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
                union = _unite(tasks, store, task, row)
                if not is_many:
                    store.scratch[memo], store.scratch[memo + 1], store.scratch[memo + 2] = one, two, union
                one = union
        store.sets[tasks.nodes[task]] = one


def propagate(
    wave: Wave, sets: Words, passed_on: Words, arena: Words, width: int, device: hr.Device
) -> tuple[Words, Words]:
    """The arena and each slot's set, once every node of the wave holds what its sources do."""
    # set(N) ⊇ set(M) :- copy(M, N).
    lane_words = 2 * width + 3 * _MEMO_ENTRIES
    # One CPU core sweeps all levels sooner than several can be started for each.
    bounds = wave.level_starts.tolist() if device.is_gpu else [0, len(wave.nodes)]
    widest = int(np.diff(wave.level_starts).max(initial=1))
    lanes = max(1, min(widest, _MOST_LANES, _SCRATCH_WORDS // lane_words)) if device.is_gpu else 1
    tasks = _Tasks(*(device.array(each, copy=False) for each in (wave.nodes, wave.starts, wave.sources, passed_on)))
    most = min(device.max_array_bytes // 4, MAX_ELEMENTS // 2)
    room = 2 * len(arena) + 16 * len(wave.nodes)
    while True:
        grown = np.empty(max(min(room, most), len(arena)), np.uint32)
        grown[: len(arena)] = arena
        slots, resident = device.array(sets), device.array(grown, copy=False)
        counter = device.array(np.array([len(arena)], np.uint32))
        store = _Store(slots, resident, counter, device.zeros(lanes * lane_words), width)
        for first, last in pairwise(bounds):
            _pull.launch(tasks, store, first, last, lanes, threads=min(lanes, last - first), device=device)
        used = int(counter.numpy()[0])
        if used <= len(grown):
            return resident.view((used,)).numpy(copy=False), slots.numpy(copy=False)
        if room >= most:
            raise LimitError(f"The points-to sets need over {4 * most:,} bytes on {device.name}. Analyse less code.")
        room *= 4
