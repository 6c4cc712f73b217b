"""Sorts locations into the few kinds that an access treats alike."""

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    ALLOCATED,
    BYTES,
    COLLAPSED,
    EMPTY,
    READ_ONLY,
    SCALARS,
    UNBOUNDED,
    UNTYPED,
)
from headrace.analysis.pointers.locations import CONVERTED, MEMBER, OPAQUE, PLAIN, Tables
from headrace.analysis.pointers.parts import Typing


@hr.record
class Rows:
    """One word of several dense rows of locations. With them, most of a large set is dealt with 32 at a time."""

    is_described: hr.u32
    """Objects change from round to round, and most rounds look at few. So a word is filled in when it is first met."""
    structs: hr.u32
    """Where a pointer to a struct may point."""
    converted: hr.u32
    """The bytes of a struct: `CONVERTED` or `OPAQUE`."""
    fragile: hr.u32
    """The `CONVERTED` ones whose struct has pointers. They do not stay so once they have been in memory."""
    opaque: hr.u32
    exact: hr.u32
    """Those that a pointer to scalars leaves when it moves, as they do not yet stand for a whole array."""
    characters: hr.u32
    """Those that become `TEXT` when a pointer to characters is loaded."""
    pointers: hr.u32
    """Where a pointer may be kept: in `SCALARS` objects, and in members that are no bytes."""
    untyped: hr.u32
    """In `ALLOCATED` objects that have no type yet."""
    inert: hr.u32
    """Functions, which are no structs and cannot be viewed as one."""
    literals: hr.u32
    """They are taken to be a struct only where a cast shows it."""
    empty: hr.u32
    """In `EMPTY` objects."""
    text: hr.u32
    """In `BYTES` objects that can be written."""


@hr.func
def describe_word(tables: Tables, typing: Typing, all_rows: hr.Out[Rows], index: hr.u32) -> None:
    rows = all_rows[index]
    rows.is_described = 1
    for location in range(32 * index, min(32 * index + 32, len(tables.locations))):
        at = tables.locations[location]
        owner = tables.objects[at.owner]
        bit, is_open, is_bytewise = 1 << location, owner.flags & COLLAPSED == 0, at.stride == 1
        is_empty, is_read_only = owner.flags & EMPTY != 0, owner.flags & READ_ONLY != 0
        if owner.size != 0:
            rows.structs |= bit if is_open and at.role == PLAIN else 0
            rows.converted |= bit if at.role >= CONVERTED else 0
            rows.exact |= bit if is_open and at.role >= CONVERTED and not is_bytewise else 0
            rows.characters |= bit if at.role == MEMBER and is_bytewise else 0
        else:
            rows.exact |= bit if is_open and not (is_bytewise and at.span == UNBOUNDED) else 0
            rows.characters |= bit if owner.type == BYTES and is_open and at.role == PLAIN else 0
        rows.fragile |= bit if at.role == CONVERTED and typing.types[owner.type].has_pointers != 0 else 0
        rows.opaque |= bit if at.role == OPAQUE else 0
        rows.pointers |= bit if owner.type == SCALARS or (at.role == MEMBER and not is_bytewise) else 0
        rows.untyped |= bit if owner.type == UNTYPED and owner.flags & ALLOCATED != 0 else 0
        rows.inert |= bit if owner.type == UNTYPED and is_empty else 0
        rows.literals |= bit if owner.type <= BYTES and is_empty and is_read_only else 0
        rows.empty |= bit if is_empty else 0
        rows.text |= bit if owner.type == BYTES and not is_empty and not is_read_only else 0
