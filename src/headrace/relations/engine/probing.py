"""Kernel functions that find a key in an index.

A slot is 0, or a row's number plus one under the hash's higher bits, which spare most mismatches a visit to the row.
While candidates are being claimed, it may also be `CLAIMED` plus the address of a candidate.
"""

from headrace import lang as hr
from headrace.relations.engine.machine import Descriptor, IndexField, Machine

CLAIMED = 0x80000000


@hr.func
def gather(machine: Machine, origin: hr.u32, positions: hr.u32, count: hr.u32, last_bits: hr.u32, to: hr.u32) -> hr.u32:
    """Copies the words at these positions from `origin`, the last under a mask, and gives their hash."""
    state = 0
    for each in range(count):
        word = machine.heap[origin + machine.code[positions + each]]
        if each + 1 == count:
            word &= last_bits
        machine.heap[to + each] = word
        state = (state ^ word) * 0x9E3779B1
        state ^= state >> 15
    state *= 0x85EBCA6B
    return (state ^ state >> 15) % CLAIMED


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
def find(machine: Machine, index: hr.u32, key: hr.u32, hashed: hr.u32, slot: hr.u32) -> tuple[hr.u32, hr.u32, hr.u32]:
    """The first slot from `slot` on that is empty or has the key, its content, and the address of that row."""
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, machine.code[index + IndexField.ROWS])
    entry, row = 0, 0
    while True:
        slot &= last
        entry = hr.atomic_load(machine.heap, slots + slot)
        if entry == 0:
            break
        if entry >= CLAIMED or entry ^ hashed <= last:
            row = entry - CLAIMED if entry >= CLAIMED else rows + ((entry & last) - 1) * stride
            difference = 0
            for each in range(machine.code[index + IndexField.KEY_WORDS]):
                held = machine.heap[row + machine.code[index + IndexField.POSITIONS + each]]
                difference |= held ^ machine.heap[key + each]
            if difference == 0:
                break
        slot += 1
    return slot, entry, row


@hr.func
def prefetch(machine: Machine, index: hr.u32, hashes: hr.u32, count: hr.u32, step: hr.u32) -> None:
    """Touches the slots of several hashes, then their rows. In such tight loops a CPU overlaps the cache misses."""
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, machine.code[index + IndexField.ROWS])
    for each in range(count):
        hr.atomic_load(machine.heap, slots + (machine.heap[hashes + each * step] & last))
    for each in range(count):
        hashed = machine.heap[hashes + each * step]
        entry = hr.atomic_load(machine.heap, slots + (hashed & last))
        is_likely = (entry ^ hashed <= last) & (entry != 0)
        hr.atomic_load(machine.heap, rows + ((entry & last) - 1) * stride if is_likely else slots)
