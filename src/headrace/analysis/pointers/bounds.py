"""Keeps pointers to what their objects can hold, as `Bounds` says."""

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    ANY_INSIDE,
    COLLAPSED,
    EMPTY,
    FOREIGN,
    OF_COPY,
    OPEN_ENDED,
    PLAIN_DATA,
    READ_ONLY,
    UNBOUNDED,
    Access,
)
from headrace.analysis.pointers.groups import Scratch
from headrace.analysis.pointers.locations import Tables


@hr.struct
class Classes:
    """As in `Bounds`. Those of the kind `k` are from `starts[k]` to `starts[k + 1]`."""

    starts: hr.In[hr.u32]
    held: hr.In[hr.u32]
    sizes: hr.In[hr.u32]
    first_constant: hr.u32


@hr.func
def is_within(tables: Tables, scratch: Scratch, location: hr.u32) -> bool:
    """Whether the group's step may stay in the location's object. A pointer may also lead just past the end."""
    group = scratch.group[0]
    at = tables.locations[location]
    owner = tables.objects[at.owner]
    if owner.extent == 0 or owner.flags & COLLAPSED != 0:
        return True
    if group.stride > owner.extent and group.how & OF_COPY == 0:
        return False
    offset = hr.i32(at.offset + group.offset)
    last = hr.i32(owner.extent) - hr.i32(group.kind < Access.SHIFT)
    return max(at.span, group.span) == UNBOUNDED or (
        offset <= last and offset + hr.i32(min(at.span + group.span, OPEN_ENDED)) >= 0
    )


@hr.func
def _holds(classes: Classes, kind: hr.u32, wanted: hr.u32) -> bool:
    low, high = classes.starts[kind], classes.starts[kind + 1]
    while low < high:
        middle = (low + high) // 2
        if classes.held[middle] == wanted:
            return True
        if classes.held[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return False


@hr.func
def _may_hold(tables: Tables, classes: Classes, location: hr.u32, wanted: hr.u32) -> bool:
    at = tables.locations[location]
    owner = tables.objects[at.owner]
    start = at.offset if at.stride == 0 and hr.i32(at.offset) > 0 and owner.flags & COLLAPSED == 0 else 0
    if owner.extent != 0 and owner.extent < start + classes.sizes[wanted]:
        return False
    if owner.kind == 0 and wanted == PLAIN_DATA:
        return owner.flags & (READ_ONLY | EMPTY | FOREIGN) != READ_ONLY
    if owner.kind == 0:
        return wanted < classes.first_constant or owner.flags & (READ_ONLY | FOREIGN) != 0
    is_inside = wanted < classes.first_constant and (at.offset | at.stride != 0 or owner.flags & COLLAPSED != 0)
    return _holds(classes, owner.kind, wanted) or (is_inside and _holds(classes, owner.kind, ANY_INSIDE))


@hr.func
def holding(tables: Tables, classes: Classes, wanted: hr.u32, index: hr.u32, word: hr.u32) -> hr.u32:
    """Those of the locations in one word of a set whose objects can hold the class."""
    kept = word
    while word != 0:
        if not _may_hold(tables, classes, 32 * index + hr.trailing_zeros(word), wanted):
            kept ^= 1 << hr.trailing_zeros(word)
        word &= word - 1
    return kept
