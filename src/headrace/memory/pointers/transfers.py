"""Pointers that the program sends through a pipe, a socket or a file, and receives again.

Descriptors are numbers, which points-to sets do not tell apart. So the two ends are matched by what they move. A
*record* is what a call visibly sends or receives whole, and it arrives where a record of the same size is received. A
stream of bytes, whose length the program computes, has no records.
"""

from typing import NamedTuple

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Numbers
from headrace.llvm.uses import Places, at
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.ops.arrays import NONE, Words, lookup
from headrace.ops.tables import concatenated, rows_at


class Buffers(NamedTuple):
    call: Words
    pointer: Words
    size: Numbers
    """In bytes, or 0 if that is no constant."""
    unit: Numbers
    """A constant that the size is a multiple of, or 0."""


def add_transfers(builder: Builder, flow: ValueFlow, sent: list[Buffers], received: list[Buffers]) -> None:
    if not sent or not received:
        return
    sources, targets = (_records(builder, flow, concatenated(each)) for each in (sent, received))
    units = np.intersect1d(sources.unit, targets.unit)
    channels = builder.nodes.add(np.full(len(units), NONE))
    builder.new_objects(channels, NONE, 0, Origin.OUTSIDE, NONE)
    for records, is_sent in ((sources, True), (targets, False)):
        call, pointer, size, unit = rows_at(records, np.isin(records.unit, units))
        is_batch = size != unit
        own: Places = builder.uses.places(pointer).moved(0, unit * is_batch, np.where(size, size - unit, OPEN_ENDED))
        channel = at(channels[units.searchsorted(unit)])
        builder.copy_memory(builder.values.function[call], *((channel, own) if is_sent else (own, channel)), unit)


def _records(builder: Builder, flow: ValueFlow, direct: Buffers) -> Buffers:
    """The buffers that are records or arrays of them, each with the size of one as its unit."""
    uses, values = builder.uses, builder.values
    # A function that hands its own buffer on, as one that retries does, takes the size as the next argument.
    slots, parameters = flow.passed
    slots = slots[flow.leading_to(direct.pointer[direct.size == 0])[parameters]]
    slots = slots[lookup(uses.user, slots + 1, NONE) == uses.user[slots]]
    sizes = values.integer(uses.used[slots + 1]).clip(0, OPEN_ENDED)
    found = concatenated([direct, Buffers(uses.user[slots], uses.used[slots], sizes, sizes)])
    found = rows_at(found, lookup(builder.is_tracked, found.pointer, False))

    element, whole = values.element_size[found.pointer], values.variable_size(found.pointer)
    unit = np.select([element >= builder.width, found.unit > 1, element == 0], [element, found.unit, whole])
    return rows_at(found._replace(unit=unit), (unit >= builder.width) & ((found.size == 0) | (found.size >= unit)))
