"""Kernel functions that find a batch of keys in an index.

A slot is 0, or a row's number plus one under the hash's higher bits, which spare most mismatches a visit to the row.
While candidates are being claimed, it may also be `CLAIMED` plus the address of a candidate.

Keys have few words, so the first and the last are handled in line, and only those between them in a loop.
"""

from headrace import lang as hr
from headrace.relations.engine.machine import Descriptor, IndexField, Machine

CLAIMED = 0x80000000
READING, CLAIMING, LINKING = range(3)
"""What `find` does with an empty slot: nothing, give it to the candidate, or give it to the row."""
_SLOTS_IN_CACHE = 1 << 14


@hr.func
def slots_of(machine: Machine, index: hr.u32) -> tuple[hr.u32, hr.u32]:
    """Their address, and their count less one, which is a mask."""
    slots = machine.code[index + IndexField.SLOTS]
    return machine.control[slots + Descriptor.START], machine.control[slots + Descriptor.ROOM] - 1


@hr.func
def rows_of(machine: Machine, vector: hr.u32) -> tuple[hr.u32, hr.u32]:
    """Their address and their stride."""
    return machine.control[vector + Descriptor.START], machine.control[vector + Descriptor.STRIDE]


@hr.func
def _mix(state: hr.u32, word: hr.u32, factor: hr.u32) -> hr.u32:
    state = (state ^ word) * factor
    return state ^ state >> 15


@hr.func
def stage(
    machine: Machine,
    origin: hr.u32,
    step: hr.u32,
    count: hr.u32,
    positions: hr.u32,
    key_words: hr.u32,
    last_bits: hr.u32,
    to: hr.u32,
) -> None:
    """Copies `count` keys that lie `step` apart. Each copy is followed by a spare word, and by its hash."""
    width, first_bits = key_words + 2, last_bits if key_words == 1 else 0xFFFFFFFF
    for word in range(1, key_words - 1):
        source, key = origin + machine.code[positions + word], to
        for _ in range(count):
            value, state = machine.heap[source], machine.heap[key + width - 1] if word > 1 else 0
            machine.heap[key + word], machine.heap[key + width - 1] = value, _mix(state, value, 0xC2B2AE35)
            source, key = source + step, key + width
    firsts, lasts = origin + machine.code[positions], origin + machine.code[positions + key_words - 1]
    key = to
    for each in range(count):
        first, last = machine.heap[firsts + each * step] & first_bits, machine.heap[lasts + each * step] & last_bits
        state = _mix(machine.heap[key + width - 1] if key_words > 2 else 0, first, 0x9E3779B1)
        machine.heap[key], machine.heap[key + width - 3] = first, last
        machine.heap[key + width - 1] = _mix(_mix(state, last, 0x85EBCA6B), 0, 0xC2B2AE35) % CLAIMED
        key += width


@hr.func
def find(
    machine: Machine, index: hr.u32, keys: hr.u32, count: hr.u32, mode: hr.u32, first_row: hr.u32, found: hr.u32
) -> None:
    """For each staged key it writes two words to `found`: the address of its slot, and what that held, 0 if it is new.

    When `LINKING`, the keys are those of the rows from `first_row` on.
    """
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, machine.code[index + IndexField.ROWS])
    key_words, positions = machine.code[index + IndexField.KEY_WORDS], index + IndexField.POSITIONS
    width, hashes = key_words + 2, keys + key_words + 1
    if last >= _SLOTS_IN_CACHE:
        # In loops as tight as these, a CPU overlaps the cache misses: first of the slots, then of their rows.
        for each in range(count):
            hr.atomic_load(machine.heap, slots + (machine.heap[hashes + each * width] & last))
        for each in range(count):
            hashed = machine.heap[hashes + each * width]
            home = hr.atomic_load(machine.heap, slots + (hashed & last))
            likely = hr.atomic_load(machine.heap, slots + (hashed + hr.u32(home ^ hashed > last) & last))
            hr.atomic_load(machine.heap, rows + (max(likely & last * hr.u32(likely ^ hashed <= last), 1) - 1) * stride)

    first, final = machine.code[positions], machine.code[positions + key_words - 1]
    for each in range(count):
        key = keys + each * width
        hashed = machine.heap[key + key_words + 1]
        slot, entry = hashed & last, 0
        while True:
            entry = hr.atomic_load(machine.heap, slots + slot)
            if entry == 0 and mode != READING:
                mine = CLAIMED + key if mode == CLAIMING else hashed & ~last | first_row + each + 1
                entry = hr.atomic_compare_exchange(machine.heap, slots + slot, 0, mine)
            if entry == 0:
                break
            if entry ^ hashed <= last or (mode == CLAIMING and entry >= CLAIMED):
                row = row_of(entry, last, rows, stride)
                difference = machine.heap[row + first] ^ machine.heap[key]
                difference |= machine.heap[row + final] ^ machine.heap[key + key_words - 1]
                if key_words > 2:
                    for word in range(1, key_words - 1):
                        difference |= machine.heap[row + machine.code[positions + word]] ^ machine.heap[key + word]
                if difference == 0:
                    break
            slot = slot + 1 & last
        machine.heap[found + 2 * each], machine.heap[found + 2 * each + 1] = slots + slot, entry


@hr.func
def row_of(entry: hr.u32, last: hr.u32, rows: hr.u32, stride: hr.u32) -> hr.u32:
    """The address of the row or candidate that a slot holds."""
    return entry - CLAIMED if entry >= CLAIMED else rows + ((entry & last) - 1) * stride
