"""The kernels of a radix sort for a CPU, where one invocation takes a whole tile or bucket."""

from headrace import lang as hr
from headrace.lang.generic import NUMBERS, kernels
from headrace.ops.call import ELEMENTS
from headrace.ops.radix.digits import DIGITS, Bits, Pass, Rank, Rows, digit_of, rank
from headrace.ops.tiles import tile_bounds

WIDEST_DIGIT_BITS = 12
"""For a pass within a bucket, which stays in the cache. Its counts fill workgroup memory."""


@kernels(NUMBERS, workgroup_size=1)
def find_varying_bits(keys: hr.In[Bits], tile_size: hr.u32, varying: hr.Out[Rank]) -> None:
    """One invocation finds the bits in which some key of one tile differs from the first of all keys."""
    first, last = tile_bounds(hr.group_id(), tile_size, len(keys))
    model, bits = rank(keys[0]), Rank(0)
    for row in range(first, last):
        bits |= rank(keys[row]) ^ model
    varying[hr.group_id()] = bits


@kernels(ELEMENTS, workgroup_size=1)
def count_digits(step: Pass, counts: hr.Out[hr.u32]) -> None:
    """One invocation counts the digits of one tile."""
    seen = hr.workgroup_array(hr.u32, DIGITS)
    first, last = tile_bounds(hr.group_id(), step.tile_size, len(step.keys))
    for row in range(first, last):
        seen[digit_of(step.keys[row], step.shift)] += 1
    for digit in range(DIGITS):
        counts[digit * step.tile_count + hr.group_id()] = seen[digit]


@kernels(ELEMENTS, workgroup_size=1)
def move_rows(step: Pass, slots: hr.In[hr.u32], moved: Rows) -> None:
    """One invocation moves the rows of one tile."""
    next_slot = hr.workgroup_array(hr.u32, DIGITS)
    for digit in range(DIGITS):
        next_slot[digit] = slots[digit * step.tile_count + hr.group_id()]
    first, last = tile_bounds(hr.group_id(), step.tile_size, len(step.keys))
    for row in range(first, last):
        key = step.keys[row]
        digit = digit_of(key, step.shift)
        slot = next_slot[digit]
        next_slot[digit] = slot + 1
        moved.keys[slot] = key
        if len(step.values) != 0:
            moved.values[slot] = step.values[row]


@hr.struct
class Buckets:
    """Runs of rows that are each to be sorted by their low `2 * pass_pairs` digits."""

    slots: hr.In[hr.u32]
    """Those of the pass that made the buckets."""
    tile_count: hr.u32
    largest: hr.u32
    digit_bits: hr.u32
    pass_pairs: hr.u32


@hr.func
def _sort_run(
    source: Rows,
    first: hr.u32,
    last: hr.u32,
    shift: hr.u32,
    digit_bits: hr.u32,
    slots: hr.Out[hr.u32],
    moved: Rows,
    start: hr.u32,
) -> None:
    """Moves the rows from `first` to `last` to those from `start` on, in the order of one digit."""
    # The second mask tells the compiler that a digit is in bounds.
    mask = ((1 << digit_bits) - 1) & ((1 << WIDEST_DIGIT_BITS) - 1)
    for digit in range(mask + 1):
        slots[digit] = 0
    for row in range(first, last):
        slots[hr.u32(rank(source.keys[row]) >> Rank(shift)) & mask] += 1
    for digit in range(mask + 1):
        slots[digit], start = start, start + slots[digit]
    for row in range(first, last):
        key = source.keys[row]
        digit = hr.u32(rank(key) >> Rank(shift)) & mask
        slot = slots[digit]
        slots[digit] = slot + 1
        moved.keys[slot] = key
        if len(source.values) != 0:
            moved.values[slot] = source.values[row]


@kernels(NUMBERS, workgroup_size=1)
def sort_buckets(buckets: Buckets, stride: hr.u32, rows: Rows, spare: Rows) -> None:
    """One invocation sorts every `stride`th bucket in place, by way of its own part of `spare`."""
    slots = hr.workgroup_array(hr.u32, 1 << WIDEST_DIGIT_BITS)
    own, bits = hr.group_id() * buckets.largest, buckets.digit_bits
    for bucket in range(hr.group_id(), DIGITS, stride):
        first, last = buckets.slots[bucket * buckets.tile_count], buckets.slots[(bucket + 1) * buckets.tile_count]
        for pair in range(buckets.pass_pairs if last - first > 1 else 0):
            _sort_run(rows, first, last, 2 * pair * bits, bits, slots, spare, own)
            _sort_run(spare, own, own + last - first, (2 * pair + 1) * bits, bits, slots, rows, first)
