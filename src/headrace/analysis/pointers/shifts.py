"""The locations that address arithmetic and conversions give."""

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    BY_OFFSET,
    FIRST_STRUCT,
    OPEN_ENDED,
    SCALARS,
    TO_TEXT,
    UNBOUNDED,
    Access,
)
from headrace.analysis.pointers.groups import Scratch, add_members
from headrace.analysis.pointers.locations import (
    CONVERTED,
    MEMBER,
    OPAQUE,
    PLAIN,
    TEXT,
    Tables,
    has_room,
    locate,
    take_step,
)
from headrace.analysis.pointers.parts import (
    Typing,
    element_at,
    locate_part,
    part_size,
)
from headrace.analysis.pointers.views import settle
from headrace.ops.arrays import NONE


@hr.func
def _bytes_at(tables: Tables, typing: Typing, start: hr.u32, role: hr.u32) -> hr.u32:
    """The location for the bytes of the struct that starts there."""
    at = tables.locations[start]
    size = 0 if at.span == UNBOUNDED else part_size(tables, typing, start)
    if size == 0 or size == tables.objects[at.owner].size:
        return locate(tables, at.owner, 0, 1, UNBOUNDED, role)
    return locate(tables, at.owner, at.offset, 1, min(at.span + size - 1, OPEN_ENDED), role)


@hr.func
def follow_step(tables: Tables, typing: Typing, scratch: Scratch, start: hr.u32, role: hr.u32) -> hr.u32:
    """Where the group's step leads. In a struct, a pointer moves only as its type allows."""
    group = scratch.group[0]
    at = tables.locations[start]
    size, element = tables.objects[at.owner].size, typing.types[group.struct].size
    stride, span = group.stride, group.span
    if size != 0 and element == 0:
        if group.offset | stride == 0 or at.role == MEMBER or at.stride == 1:
            return locate(tables, at.owner, at.offset, at.stride, at.span, role)
        if at.role != PLAIN or stride | at.stride != 0:
            return _bytes_at(tables, typing, start, role)
        if at.offset + group.offset >= size:
            return locate(tables, at.owner, 0, 1, UNBOUNDED, role)
    # A struct inside another that is no element of an array can only be indexed by 0.
    elif span == UNBOUNDED and stride % element == 0 and at.stride == 0 and element != size and at.offset < size:
        stride, span = 0, 0
    # An array that ends such a struct is no longer than it is declared.
    elif span == OPEN_ENDED and size != 0 and at.offset + element < size and group.offset < element:
        span = (element - 1 - group.offset) // stride * stride
    return take_step(tables, start, group.offset, stride, span, role)


@hr.func
def _tail(tables: Tables, owner: hr.u32, role: hr.u32) -> hr.u32:
    """The location for the bytes that follow a struct."""
    return locate(tables, owner, tables.objects[owner].size, 1, OPEN_ENDED, role)


@hr.func
def _in_role(tables: Tables, location: hr.u32, role: hr.u32) -> hr.u32:
    at = tables.locations[location]
    return locate(tables, at.owner, at.offset, at.stride, at.span, role)


@hr.func
def _move(tables: Tables, typing: Typing, scratch: Scratch, start: hr.u32) -> hr.u32:
    group = scratch.group[0]
    at = tables.locations[start]
    if group.struct >= FIRST_STRUCT:
        role = CONVERTED if group.span == UNBOUNDED and group.stride == 1 else MEMBER
        return follow_step(tables, typing, scratch, start, PLAIN if group.kind == Access.SHIFT_TO_STRUCT else role)
    is_struct, is_typed = (
        tables.objects[at.owner].size != 0,
        group.struct == SCALARS or len(typing.types) > FIRST_STRUCT,
    )
    # A walk through an array would otherwise visit one offset after another.
    if not is_struct and is_typed and group.offset | group.stride != 0:
        return locate(tables, at.owner, 0, 1, UNBOUNDED, at.role)
    if is_struct and at.role == PLAIN and group.stride != 0:
        return locate(tables, at.owner, 0, 1, UNBOUNDED, OPAQUE)
    return follow_step(tables, typing, scratch, start, at.role)


@hr.func
def _is_wrong_guess(tables: Tables, typing: Typing, scratch: Scratch, location: hr.u32) -> bool:
    """Whether the group guesses that pointers of one class are at the location, where others are declared."""
    group = scratch.group[0]
    owner = tables.objects[tables.locations[location].owner]
    is_declared = tables.locations[location].stride != 1 if owner.size != 0 else owner.type == SCALARS
    if not is_declared or group.kind != Access.GUESS or group.moved < len(typing.types):
        return False
    held = element_at(tables, typing, location, group.moved)
    is_any = held >= typing.first_generic and (group.how & BY_OFFSET == 0 or group.moved >= typing.first_generic)
    return held != group.moved and not is_any


@hr.func
def _struct_to_scalars(tables: Tables, typing: Typing, scratch: Scratch, start: hr.u32) -> hr.u32:
    """Converts a pointer to a struct, or to its bytes."""
    group = scratch.group[0]
    at = tables.locations[start]
    has_pointers, is_text = typing.types[tables.objects[at.owner].type].has_pointers != 0, group.how & TO_TEXT != 0
    # A pointer to a struct is also one to its first member.
    if at.role == PLAIN and at.stride != 1 and group.kind == Access.GUESS and has_pointers and not is_text:
        first = _in_role(tables, start, MEMBER)
        if not _is_wrong_guess(tables, typing, scratch, first):
            return first
    if at.role == CONVERTED:
        # It has been in memory, so a struct with pointers would get text from everywhere. Only its tail is meant.
        return start if group.how & BY_OFFSET != 0 else _tail(tables, at.owner, TEXT if is_text else MEMBER)
    if at.stride == 1 and at.span != UNBOUNDED:
        return _in_role(tables, start, MEMBER)
    if group.kind == Access.CAST or not has_pointers:
        return _in_role(tables, start, CONVERTED)
    return locate(tables, at.owner, 0, 1, UNBOUNDED, OPAQUE)


@hr.func
def shift(tables: Tables, typing: Typing, scratch: Scratch, start: hr.u32) -> hr.u32:
    """What the group's shift or conversion makes of a location, or `NONE`. A struct must already fit there."""
    group = scratch.group[0]
    at = tables.locations[start]
    if group.kind <= Access.SHIFT_TO_STRUCT:
        return _move(tables, typing, scratch, start)
    if group.struct >= FIRST_STRUCT:
        return start
    if group.kind == Access.RELOAD and at.role == OPAQUE:
        return _tail(tables, at.owner, OPAQUE)
    if tables.objects[at.owner].size != 0 and at.role != MEMBER:
        return _struct_to_scalars(tables, typing, scratch, start)
    if group.kind <= Access.RELOAD:
        return _in_role(tables, start, TEXT)
    if tables.objects[at.owner].size == 0:
        settle(tables, typing, at.owner, group.moved)
    return NONE if _is_wrong_guess(tables, typing, scratch, start) else start


@hr.func
def list_members(tables: Tables, typing: Typing, scratch: Scratch, owner: hr.u32) -> bool:
    """An opaque pointer plus an offset in bytes leads to the members of the class that it is converted to."""
    whole = tables.objects[owner].type
    for part in range(typing.types[whole].first_part, typing.types[whole].last_part):
        if typing.fits[part].struct == scratch.group[0].moved:
            if not has_room(tables):
                return False
            member = take_step(tables, locate_part(tables, typing, owner, part), 0, 0, 0, MEMBER)
            if not add_members(scratch.found, member // 32, 1 << member):
                return False
    return True
