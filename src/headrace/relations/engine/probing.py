"""Kernel functions that find a key in an index.

A slot is 0, or a row's number plus one under the hash's higher bits, which spare most mismatches a visit to the row.
While candidates are being claimed, it may also be `CLAIMED` plus the address of a candidate.
"""

from headrace import lang as hr
from headrace.relations.engine.machine import ALL_BITS, Descriptor, IndexField, Machine

CLAIMED = 0x80000000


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
    """Copies `count` keys that lie `step` apart, and hashes them. Each copy has a spare word and then its hash."""
    width = key_words + 2
    for each in range(count):
        state, key = 0, to + each * width
        for word in range(key_words):
            value = machine.heap[origin + each * step + machine.code[positions + word]]
            value &= last_bits if word + 1 == key_words else ALL_BITS
            machine.heap[key + word] = value
            state = (state ^ value) * 0x9E3779B1
            state ^= state >> 15
        state *= 0x85EBCA6B
        machine.heap[key + key_words + 1] = (state ^ state >> 15) % CLAIMED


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
def prefetch(machine: Machine, index: hr.u32, keys: hr.u32, count: hr.u32) -> None:
    """Touches the slots of staged keys, then their rows. In such tight loops a CPU overlaps the cache misses."""
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, machine.code[index + IndexField.ROWS])
    width = machine.code[index + IndexField.KEY_WORDS] + 2
    for each in range(count):
        hr.atomic_load(machine.heap, slots + (machine.heap[keys + each * width + width - 1] & last))
    for each in range(count):
        hashed = machine.heap[keys + each * width + width - 1]
        first = hr.atomic_load(machine.heap, slots + (hashed & last))
        second = hr.atomic_load(machine.heap, slots + (hashed + 1 & last))
        likely = max(first * hr.u32(first ^ hashed <= last), second * hr.u32(second ^ hashed <= last))
        hr.atomic_load(machine.heap, rows + (max(likely & last, 1) - 1) * stride)


@hr.func
def find(machine: Machine, index: hr.u32, key: hr.u32, mine: hr.u32) -> tuple[hr.u32, hr.u32, hr.u32]:
    """The address of a staged key's slot, its content, and the address of its row.

    If the key is new, the content is 0, and the slot has been given `mine`.
    """
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, machine.code[index + IndexField.ROWS])
    key_words = machine.code[index + IndexField.KEY_WORDS]
    hashed = machine.heap[key + key_words + 1]
    slot, entry, row = hashed, 0, 0
    while True:
        slot &= last
        entry = hr.atomic_load(machine.heap, slots + slot)
        if entry == 0 and mine != 0:
            entry = hr.atomic_compare_exchange(machine.heap, slots + slot, 0, mine)
        if entry == 0:
            break
        if entry >= CLAIMED or entry ^ hashed <= last:
            row = entry - CLAIMED if entry >= CLAIMED else rows + ((entry & last) - 1) * stride
            difference = 0
            for word in range(key_words):
                held = machine.heap[row + machine.code[index + IndexField.POSITIONS + word]]
                difference |= held ^ machine.heap[key + word]
            if difference == 0:
                break
        slot += 1
    return slots + slot, entry, row
