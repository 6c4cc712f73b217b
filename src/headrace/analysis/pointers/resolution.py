"""Turns loads, stores and shifts into copy edges and new sets as their pointers gain locations.

This numbers locations and nodes as it meets them, which is sequential, so it runs on `cpu`.
"""

from headrace import lang as hr
from headrace.analysis.pointers.bounds import Classes, holding, is_within
from headrace.analysis.pointers.cells import access
from headrace.analysis.pointers.constraints import (
    BY_OFFSET,
    BYTES,
    EMPTY,
    FIRST_STRUCT,
    NARROWS,
    OF_PARAMETER,
    SCALARS,
    TO_TEXT,
    UNBOUNDED,
    UNTYPED,
    Access,
)
from headrace.analysis.pointers.groups import Group, Scratch, add_members, is_storing
from headrace.analysis.pointers.locations import (
    OPAQUE,
    PLAIN,
    Tables,
    connect,
    has_room,
    new_node,
)
from headrace.analysis.pointers.parts import (
    TRANSIT,
    Typing,
    member_class,
    own_object,
)
from headrace.analysis.pointers.rows import describe_word
from headrace.analysis.pointers.sets import END, HEADER, SIZE, mark
from headrace.analysis.pointers.shifts import list_members, shift
from headrace.analysis.pointers.views import Use, list_uses
from headrace.ops.arrays import NONE


@hr.func
def _visit(tables: Tables, typing: Typing, scratch: Scratch, location: hr.u32) -> bool:
    """Lists what the group's accesses reach through one location. False if room is short."""
    group = scratch.group[0]
    scratch.starts.clear()
    if not is_within(tables, scratch, location):
        return True
    if group.struct < FIRST_STRUCT or (
        location < len(tables.objects) and tables.objects[location].type == group.struct
    ):
        scratch.starts.append(location)
    elif not list_uses(tables, typing, location, scratch.use, scratch.starts):
        return False
    for index in range(len(scratch.starts)):
        start = scratch.starts[index]
        if not has_room(tables):
            return False
        at = tables.locations[start]
        owner = tables.objects[at.owner]
        if group.how & BY_OFFSET != 0 and owner.size != 0 and (at.role == OPAQUE or at.role == PLAIN):
            is_done = list_members(tables, typing, scratch, at.owner)
        elif group.kind >= Access.SHIFT:
            shifted = shift(tables, typing, scratch, start)
            is_done = shifted == NONE or add_members(scratch.found, shifted // 32, 1 << shifted)
        else:
            is_done = owner.flags & EMPTY != 0 or access(tables, typing, scratch, start)
        if not is_done:
            return False
    return True


@hr.func
def _visit_word(tables: Tables, typing: Typing, scratch: Scratch, index: hr.u32, word: hr.u32) -> bool:
    """The same for the locations in one word of a set."""
    group = scratch.group[0]
    rows = scratch.rows[index]
    if rows.is_described == 0:
        describe_word(tables, typing, scratch.rows, index)
    if group.struct >= FIRST_STRUCT:
        word &= ~(rows.inert | (rows.literals if group.kind <= Access.GUESS else 0))
    is_cast = group.kind == Access.CAST or group.kind == Access.GUESS
    if group.kind == Access.CAST_SCALARS or (group.struct == SCALARS and not is_cast):
        word &= ~rows.structs
    if group.kind < Access.SHIFT and group.struct < FIRST_STRUCT:
        # All bytes hold their pointers in common, so one visit serves for all.
        text = own_object(typing, BYTES, TRANSIT)
        if word & rows.text != 0 and tables.objects[text].mark != scratch.progress[0].groups_begun:
            tables.objects[text].mark = scratch.progress[0].groups_begun
            if not _visit(tables, typing, scratch, text):
                return False
        is_copy = group.kind == Access.COPY_IN or group.kind == Access.COPY_OUT
        word &= ~(rows.empty | rows.text | (0 if is_copy else rows.opaque))
    elif group.struct < FIRST_STRUCT:
        # A pointer to scalars keeps most of its locations. Those that may change are visited.
        moving = rows.exact if group.offset | group.stride != 0 else 0
        moving |= rows.structs if is_cast or (group.struct == UNTYPED and group.kind != Access.VIEW) else 0
        if group.kind == Access.CHOOSE:
            # What a union's member for strings gives is no whole struct.
            word &= ~rows.converted
        if Access.CHOOSE <= group.kind <= Access.GUESS:
            moving |= rows.fragile
        if Access.CHOOSE <= group.kind <= Access.RELOAD and group.how & TO_TEXT != 0:
            moving |= rows.characters | (rows.opaque if group.kind == Access.RELOAD else 0)
        if group.kind == Access.GUESS and group.moved >= len(typing.types):
            moving |= rows.pointers | (0 if group.how & BY_OFFSET == 0 else rows.opaque)
        if is_cast and group.how & OF_PARAMETER != 0 and scratch.is_patient != 0:
            word &= ~rows.untyped
        elif is_cast:
            moving |= rows.untyped
        if not add_members(scratch.found, index, word & ~moving):
            return False
        word &= moving
    while word != 0:
        if not _visit(tables, typing, scratch, 32 * index + hr.trailing_zeros(word)):
            return False
        word &= word - 1
    return True


@hr.func
def _add_set(arena: hr.Vector[hr.u32], entries: hr.Vector[hr.u32]) -> hr.u32:
    start = arena.reserve(HEADER + len(entries))
    for index in range(len(entries)):
        arena[start + HEADER + index] = entries[index]
    # An entry may repeat here, so the size is left 0: the set is then never mistaken for a union.
    arena[start + END], arena[start + SIZE] = len(arena), 0
    return start


@hr.func
def resolve_groups(
    groups: hr.Out[Group],
    group_count: hr.u32,
    others: hr.In[hr.u32],
    arena: hr.Vector[hr.u32],
    tables: Tables,
    typing: Typing,
    classes: Classes,
    scratch: Scratch,
) -> bool:
    """Takes the groups in turn. False if it stops for room within a group, which it starts again the next time."""
    for number in range(scratch.progress[0].groups_done, group_count):
        group = groups[number]
        scratch.progress[0].groups_begun += 1
        scratch.found.clear()
        moved = group.moved
        is_at_member = group.stride != 1 and (
            group.span != UNBOUNDED or group.stride % typing.types[group.struct].size == 0
        )
        if moved == UNTYPED and group.struct >= FIRST_STRUCT and group.kind < Access.CONTENTS and is_at_member:
            moved = member_class(typing, group.struct, group.offset)
        scratch.group[0] = Group(
            group.kind, group.offset, group.stride, group.span, group.struct, moved, group.how, 0, 0, 0, 0, 0
        )
        member = 0 if hr.i32(group.offset) < 0 else group.offset
        # What is indexed, or moved by bytes, must be the whole struct.
        if group.span == UNBOUNDED and group.struct >= FIRST_STRUCT:
            member = max(member, typing.types[group.struct].size - 1)
        scratch.use[0] = Use(group.struct, member, group.kind, group.how, group.after)
        mark(arena.items, group.before, scratch.before, 0xFFFFFFFF)
        for entry in range(group.after + HEADER, arena[group.after + END], 2):
            index = arena[entry]
            word = arena[entry + 1] & scratch.wanted[index] & ~scratch.before[index]
            if group.how & NARROWS != 0:
                if not add_members(scratch.found, index, holding(tables, classes, group.moved, index, word)):
                    return False
            elif word != 0 and not _visit_word(tables, typing, scratch, index, word):
                return False
        mark(arena.items, group.before, scratch.before, 0)

        count, accesses, is_store = len(scratch.found), group.last - group.first, is_storing(group.kind)
        if not (
            arena.has_room(HEADER + count) and tables.edges.has_room(count + accesses) and tables.marks.has_room(1)
        ):
            return False
        if group.kind >= Access.SHIFT:
            group.shifted, count = 0 if count == 0 else _add_set(arena, scratch.found), 0
        if count > 1 and accesses > 1:
            # A node between the memory and the accesses makes the edges their sum, not their product.
            between = new_node(tables)
            for index in range(count):
                connect(tables, scratch.found[index], between, is_store)
            scratch.found[0], count = between, 1
        for index in range(count):
            for each in range(group.first, group.last):
                connect(tables, scratch.found[index], others[each], is_store)
        scratch.progress[0].groups_done = number + 1
    return True


@hr.kernel
def resolve(
    groups: hr.Out[Group],
    others: hr.In[hr.u32],
    arena: hr.Vector[hr.u32],
    tables: Tables,
    typing: Typing,
    classes: Classes,
    scratch: Scratch,
) -> None:
    """One invocation takes all the groups."""
    resolve_groups(groups, len(groups), others, arena, tables, typing, classes, scratch)
