"""Kernel functions that add candidates to a table, and keep its delta and its indexes.

Atomics are relaxed, so a worker may not read a row that another wrote in the same launch. A new key therefore takes two
launches: one candidate claims its slot, and then settles into a row.
"""

from headrace import lang as hr
from headrace.relations.engine.machine import ALL_BITS, Descriptor, IndexField, Machine, State, TableField, Worker
from headrace.relations.engine.probing import CLAIMED, find, gather, prefetch, rows_of, slots_of


@hr.func
def _find_or_take(
    machine: Machine, index: hr.u32, key: hr.u32, hashed: hr.u32, mine: hr.u32
) -> tuple[hr.u32, hr.u32, hr.u32]:
    """As `find`, but an empty slot gets `mine`."""
    slots, _ = slots_of(machine, index)
    slot, entry, row = hashed, 0, 0
    while True:
        slot, entry, row = find(machine, index, key, hashed, slot)
        if entry != 0 or hr.atomic_compare_exchange(machine.heap, slots + slot, 0, mine) == 0:
            break
    return slot, entry, row


@hr.func
def _end_of(machine: Machine, own: hr.u32) -> hr.u32:
    return own + machine.control[machine.workers + Descriptor.STRIDE]


@hr.func
def claim(machine: Machine, table: hr.u32, own: hr.u32) -> None:
    """Merges one worker's candidates into the rows with their keys, or else into the first candidate with each.

    It lists the slots that it took from the start of its claims, and the rows that it was first to change from the end.
    """
    index, has_delta = machine.code[table + TableField.SET], machine.code[table + TableField.CHANGED] != 0
    key_words = machine.code[index + IndexField.KEY_WORDS]
    _, last = slots_of(machine, index)
    width, first, end = key_words + 2, own + machine.candidates, _end_of(machine, own)
    count, new_rows, changed_rows, new_tuples = machine.heap[own + Worker.FILLED] // width, 0, 0, 0
    for start in range(0, count, machine.block):
        stop = min(start + machine.block, count)
        prefetch(machine, index, first + start * width + key_words + 1, stop - start, width)
        for each in range(start, stop):
            candidate = first + each * width
            mask, hashed = hr.atomic_load(machine.heap, candidate + key_words), machine.heap[candidate + key_words + 1]
            slot, entry, row = _find_or_take(machine, index, candidate, hashed, CLAIMED + candidate)
            if entry == 0:
                machine.heap[own + machine.claims + new_rows] = slot
                new_rows += 1
            elif mask & ~hr.atomic_load(machine.heap, row + key_words) != 0:
                added = mask & ~hr.atomic_or(machine.heap, row + key_words, mask)
                if entry < CLAIMED and added != 0:
                    new_tuples += hr.popcount(added)
                    if has_delta and hr.atomic_or(machine.heap, row + key_words + 1, added) == 0:
                        changed_rows += 1
                        machine.heap[end - changed_rows] = (entry & last) - 1
    machine.heap[own + Worker.NEW_ROWS], machine.heap[own + Worker.CHANGED_ROWS] = new_rows, changed_rows
    hr.atomic_add(machine.control, State.NEW_TUPLES, new_tuples)


@hr.func
def settle(machine: Machine, table: hr.u32, own: hr.u32) -> None:
    """Makes a row of each candidate that took a slot. With a delta, a second mask holds the tuples of this round."""
    index, vector = machine.code[table + TableField.SET], machine.code[table + TableField.ROWS]
    key_words = machine.code[index + IndexField.KEY_WORDS]
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, vector)
    count, new_tuples = machine.heap[own + Worker.NEW_ROWS], 0
    first = hr.atomic_add(machine.control, vector + Descriptor.COUNT, count)
    for each in range(count):
        slot = slots + machine.heap[own + machine.claims + each]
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
            machine.heap[first + each] = machine.heap[end - 1 - each]


@hr.func
def commit(machine: Machine, table: hr.u32, worker: hr.u32) -> None:
    """Moves this round's tuples to the delta: those of the changed rows, then those of the new ones."""
    vector, changed = machine.code[table + TableField.ROWS], machine.code[table + TableField.CHANGED]
    rows, stride = rows_of(machine, vector)
    delta, width = rows_of(machine, machine.code[table + TableField.DELTA])
    listed, listed_count = machine.control[changed + Descriptor.START], machine.control[changed + Descriptor.COUNT]
    committed = machine.control[vector + Descriptor.COMMITTED]
    count = listed_count + machine.control[vector + Descriptor.COUNT] - committed
    for start in range(worker * machine.block, count, machine.control[State.WORKERS] * machine.block):
        for each in range(start, min(start + machine.block, count)):
            row = rows + stride * (
                machine.heap[listed + each] if each < listed_count else committed + each - listed_count
            )
            for word in range(width):
                machine.heap[delta + each * width + word] = machine.heap[row + word + hr.u32(word + 1 == width)]
            machine.heap[row + width] = 0


@hr.func
def link(machine: Machine, index: hr.u32, worker: hr.u32, own: hr.u32) -> None:
    """Enters the rows that the index lacks. Each goes to the front of the chain of rows with its key."""
    vector, key_words = machine.code[index + IndexField.ROWS], machine.code[index + IndexField.KEY_WORDS]
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, vector)
    first = machine.control[machine.code[index + IndexField.SLOTS] + Descriptor.COUNT] + worker * machine.block
    count, keys, width = machine.control[vector + Descriptor.COUNT], own + machine.staging, key_words + 1
    for start in range(first, count, machine.control[State.WORKERS] * machine.block):
        size = min(machine.block, count - start)
        for each in range(size):
            row, key = rows + (start + each) * stride, keys + each * width
            machine.heap[key + key_words] = gather(machine, row, index + IndexField.POSITIONS, key_words, ALL_BITS, key)
        prefetch(machine, index, keys + key_words, size, width)
        for each in range(size):
            key = keys + each * width
            mine = machine.heap[key + key_words] & ~last | start + each + 1
            slot, entry, _ = _find_or_take(machine, index, key, machine.heap[key + key_words], mine)
            if entry != 0:
                machine.heap[slots + last + start + each + 1] = hr.atomic_exchange(machine.heap, slots + slot, mine)
