"""Kernel functions that add candidates to a table, and keep its delta and its indexes.

Atomics are relaxed, so a worker may not read a row that another wrote in the same launch. A new key therefore takes two
launches: one candidate claims its slot, and then settles into a row.
"""

from headrace import lang as hr
from headrace.relations.engine.machine import (
    ALL_BITS,
    Descriptor,
    IndexField,
    Machine,
    Merge,
    State,
    TableField,
    Worker,
)
from headrace.relations.engine.probing import CLAIMED, CLAIMING, LINKING, find, row_of, rows_of, slots_of, stage


@hr.func
def _end_of(machine: Machine, own: hr.u32) -> hr.u32:
    return own + machine.control[machine.workers + Descriptor.STRIDE]


@hr.func
def claim(machine: Machine, table: hr.u32, own: hr.u32) -> None:
    """Merges one worker's candidates into the rows with their keys, or else into the first candidate with each.

    Its claims list the slots that it took, and from the other end, the rows that it was the first to change.
    """
    index, has_delta = machine.code[table + TableField.SET], machine.code[table + TableField.CHANGED] != 0
    key_words, merge = machine.code[index + IndexField.KEY_WORDS], machine.code[table + TableField.MERGE]
    _, last = slots_of(machine, index)
    rows, stride = rows_of(machine, machine.code[table + TableField.ROWS])
    found = own + machine.found
    width, first, end = key_words + 2, own + machine.candidates, _end_of(machine, own)
    count, new_rows, changed_rows, new_tuples = machine.heap[own + Worker.CANDIDATES], 0, 0, 0
    for start in range(0, count, machine.batch):
        size, keys = min(machine.batch, count - start), first + start * width
        find(machine, index, keys, size, CLAIMING, 0, found)
        for each in range(size):
            entry = machine.heap[found + 2 * each + 1]
            row, value = (
                row_of(entry, last, rows, stride),
                hr.atomic_load(machine.heap, keys + each * width + key_words),
            )
            if entry == 0:
                machine.heap[own + machine.claims + new_rows] = machine.heap[found + 2 * each]
                new_rows += 1
            elif merge == Merge.SUM:
                hr.atomic_add(machine.heap, row + key_words, value)
            elif merge == Merge.MINIMUM:
                hr.atomic_min(machine.heap, row + key_words, value)
            elif value & ~hr.atomic_load(machine.heap, row + key_words) != 0:
                added = value & ~hr.atomic_or(machine.heap, row + key_words, value)
                if entry < CLAIMED and added != 0:
                    new_tuples += hr.popcount(added)
                    if has_delta and hr.atomic_or(machine.heap, row + key_words + 1, added) == 0:
                        changed_rows += 1
                        machine.heap[end - changed_rows] = row
    machine.heap[own + Worker.NEW_ROWS], machine.heap[own + Worker.CHANGED_ROWS] = new_rows, changed_rows
    hr.atomic_add(machine.control, State.NEW_TUPLES, new_tuples)


@hr.func
def settle(machine: Machine, table: hr.u32, own: hr.u32) -> None:
    """Makes a row of each candidate that took a slot. With a delta, a second mask holds the tuples of this round."""
    index, vector = machine.code[table + TableField.SET], machine.code[table + TableField.ROWS]
    key_words, claims = machine.code[index + IndexField.KEY_WORDS], own + machine.claims
    _, last = slots_of(machine, index)
    rows, stride = rows_of(machine, vector)
    count, new_tuples = machine.heap[own + Worker.NEW_ROWS], 0
    first = hr.atomic_add(machine.control, vector + Descriptor.COUNT, count)
    for start in range(0, count, machine.batch):
        stop = min(start + machine.batch, count)
        for each in range(start, stop):
            hr.atomic_load(machine.heap, machine.heap[claims + each])
        for each in range(start, stop):
            slot = machine.heap[claims + each]
            candidate, row = machine.heap[slot] - CLAIMED, rows + (first + each) * stride
            for word in range(stride):
                machine.heap[row + word] = machine.heap[candidate + min(word, key_words)]
            new_tuples += hr.popcount(machine.heap[candidate + key_words])
            machine.heap[slot] = machine.heap[candidate + key_words + 1] & ~last | first + each + 1
    hr.atomic_add(machine.control, State.NEW_TUPLES, new_tuples)

    count, changed = machine.heap[own + Worker.CHANGED_ROWS], machine.code[table + TableField.CHANGED]
    if count != 0:
        first = hr.atomic_add(machine.control, changed + Descriptor.COUNT, count)
        first, end = first + machine.control[changed + Descriptor.START], _end_of(machine, own)
        for each in range(count):
            machine.heap[first + each] = machine.heap[end - 1 - each] - rows


@hr.func
def commit(machine: Machine, table: hr.u32, worker: hr.u32) -> None:
    """Moves this round's tuples to the delta: those of the changed rows, then those of the new ones."""
    vector, changed = machine.code[table + TableField.ROWS], machine.code[table + TableField.CHANGED]
    rows, stride = rows_of(machine, vector)
    delta, width = rows_of(machine, machine.code[table + TableField.DELTA])
    listed, old_count = machine.control[changed + Descriptor.START], machine.control[changed + Descriptor.COUNT]
    committed = machine.control[vector + Descriptor.COMMITTED]
    count = old_count + machine.control[vector + Descriptor.COUNT] - committed
    share = count // machine.control[State.WORKERS] + 1
    for each in range(worker * share, min(worker * share + share, count)):
        row = rows + (machine.heap[listed + each] if each < old_count else (committed + each - old_count) * stride)
        for word in range(width):
            machine.heap[delta + each * width + word] = machine.heap[row + word + hr.u32(word + 1 == width)]
        machine.heap[row + width] = 0


@hr.func
def link(machine: Machine, index: hr.u32, worker: hr.u32, own: hr.u32) -> None:
    """Enters the rows that the index lacks. Each goes to the front of the chain of rows with its key."""
    vector, key_words = machine.code[index + IndexField.ROWS], machine.code[index + IndexField.KEY_WORDS]
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, vector)
    has_links = machine.control[machine.code[index + IndexField.SLOTS] + Descriptor.STRIDE] == 2
    linked = machine.control[machine.code[index + IndexField.SLOTS] + Descriptor.COUNT]
    count, keys, found = machine.control[vector + Descriptor.COUNT], own + machine.staging, own + machine.found
    share = (count - linked) // machine.control[State.WORKERS] + 1
    first, end = linked + worker * share, min(linked + worker * share + share, count)
    for start in range(first, end, machine.batch):
        size = min(machine.batch, end - start)
        stage(machine, rows + start * stride, stride, size, index + IndexField.POSITIONS, key_words, ALL_BITS, keys)
        find(machine, index, keys, size, LINKING, start, found)
        for each in range(size):
            entry, number = machine.heap[found + 2 * each + 1], start + each + 1
            if entry != 0:
                entry = hr.atomic_exchange(machine.heap, machine.heap[found + 2 * each], entry & ~last | number)
            if has_links:
                machine.heap[slots + last + number] = entry & last
