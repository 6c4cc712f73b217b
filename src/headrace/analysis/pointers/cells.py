"""The nodes of memory that loads, stores and copies reach. Each function gives False if room is short."""

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    ALLOCATED,
    BYTES,
    COLLAPSED,
    ESCAPES,
    FIRST_STRUCT,
    FOREIGN,
    LENT,
    OF_COPY,
    READ_ONLY,
    SCALARS,
    UNBOUNDED,
    UNTYPED,
    WRITE_ONLY,
    Access,
)
from headrace.analysis.pointers.groups import Scratch, is_storing, note
from headrace.analysis.pointers.locations import (
    MEMBER,
    OPAQUE,
    PLAIN,
    Tables,
    node_at,
    take_step,
)
from headrace.analysis.pointers.parts import (
    TRANSIT,
    Typing,
    class_node,
    copy_parts,
    copy_scalars,
    own_object,
    transit_node,
)
from headrace.analysis.pointers.shifts import follow_step
from headrace.ops.arrays import NONE


@hr.func
def _copy_views(tables: Tables, typing: Typing, number: hr.u32, is_in: bool) -> bool:
    """Puts in transit the views of an object that are not there yet."""
    owner = tables.objects[number]
    link = owner.first_link
    while link != (owner.copied_in if is_in else owner.copied_out):
        if not copy_parts(tables, typing, tables.links[link].view, is_in):
            return False
        link = tables.links[link].sibling
    if is_in:
        owner.copied_in = owner.first_link
    else:
        owner.copied_out = owner.first_link
    return True


@hr.func
def _access_views(tables: Tables, typing: Typing, scratch: Scratch, start: hr.u32) -> bool:
    """An access of some bytes is also one of the views that lie over them."""
    group = scratch.group[0]
    owner = tables.locations[start].owner
    link, is_store = tables.objects[owner].first_link, is_storing(group.kind)
    if (group.kind == Access.COPY_IN or group.kind == Access.COPY_OUT) and link != NONE:
        return _copy_views(tables, typing, owner, is_store)
    # Numbers, and pointers to scalars or to `void`, are stored as bytes too often to be taken for members.
    is_loose = group.moved == SCALARS or group.moved >= typing.first_loose
    if group.moved == UNTYPED:
        is_loose = tables.objects[owner].type == BYTES or (
            group.kind != Access.CONTENTS and tables.objects[owner].flags & LENT == 0
        )
    is_words = tables.objects[owner].type == SCALARS and group.moved != SCALARS
    while link != NONE and (is_words or not is_loose):
        view = tables.links[link].view
        # An array of pointers that is visibly cast to a struct holds that struct's pointers, whatever their class.
        is_cast = is_words and tables.links[link].is_overlay != 0
        if tables.objects[view].mark != scratch.progress[0].groups_begun and (is_cast or not is_loose):
            node, moved = tables.objects[view].contents, UNTYPED if is_cast else group.moved
            if group.kind != Access.CONTENTS:
                # A pointer to a struct is also one to its first member.
                node = class_node(tables, typing, view, 0, UNBOUNDED if moved == UNTYPED else 0, moved, is_store, False)
            if not note(tables, scratch, node):
                return False
            tables.objects[view].mark = scratch.progress[0].groups_begun
        link = tables.links[link].sibling
    return True


@hr.func
def _access_bytes(tables: Tables, typing: Typing, scratch: Scratch, is_store: bool) -> bool:
    """Any bytes may hold the pointers of each class that are in transit, and those that were stored with no class."""
    moved, every = scratch.group[0].moved, tables.objects[own_object(typing, BYTES, TRANSIT)].contents
    other = every if is_store or moved == UNTYPED else transit_node(tables, typing, UNTYPED)
    return note(tables, scratch, transit_node(tables, typing, moved)) and note(tables, scratch, other)


@hr.func
def access(tables: Tables, typing: Typing, scratch: Scratch, start: hr.u32) -> bool:
    """Lists the nodes that a load or a store through one location reaches."""
    group = scratch.group[0]
    number, role = tables.locations[start].owner, tables.locations[start].role
    owner = tables.objects[number]
    is_store, is_copy = is_storing(group.kind), group.kind == Access.COPY_IN or group.kind == Access.COPY_OUT
    is_privileged = group.kind == Access.INITIALIZE or group.how & ESCAPES != 0
    if not is_privileged and owner.flags & (READ_ONLY if is_store else WRITE_ONLY) != 0:
        return True
    if group.kind == Access.CONTENTS and not (role == MEMBER and tables.locations[start].stride != 1):
        return note(tables, scratch, owner.contents) and _access_views(tables, typing, scratch, start)
    if owner.type == BYTES:
        is_done = is_copy or _access_bytes(tables, typing, scratch, is_store)
        return is_done and _access_views(tables, typing, scratch, start)
    # What has no type cannot go in transit. That is a compiler's temporary, or the variadic arguments of a function.
    is_by_value = owner.type == UNTYPED and owner.flags & (ALLOCATED | FOREIGN | LENT) == 0
    if is_copy and not is_by_value and (owner.size == 0 or (role == MEMBER and tables.locations[start].stride != 1)):
        if owner.type != UNTYPED:
            copy_scalars(tables, typing, start, is_store)
        return _access_views(tables, typing, scratch, start)
    if owner.size == 0 or owner.flags & COLLAPSED != 0:
        node = node_at(tables, take_step(tables, start, group.offset, group.stride, group.span, PLAIN), is_store)
        return note(tables, scratch, node) and _access_views(tables, typing, scratch, start)
    if role == OPAQUE:
        return copy_parts(tables, typing, start, is_store)
    if is_copy and (role != MEMBER or tables.locations[start].stride == 1):
        if is_store and role == PLAIN:
            whole = class_node(tables, typing, number, 0, UNBOUNDED, UNTYPED, True, False)
            if not note(tables, scratch, whole):
                return False
        return copy_parts(tables, typing, start, is_store) and _access_views(tables, typing, scratch, start)

    location = follow_step(tables, typing, scratch, start, PLAIN)
    at = tables.locations[location]
    is_past = group.struct < FIRST_STRUCT and at.span != UNBOUNDED and hr.i32(at.offset) >= hr.i32(owner.size)
    if group.how & OF_COPY != 0 and not _copy_views(tables, typing, number, is_store):
        return False
    if at.stride != 1 and not is_past:
        return note(tables, scratch, node_at(tables, location, is_store))
    node = class_node(tables, typing, number, at.offset, at.span, group.moved, is_store, True)
    return note(tables, scratch, node) and _access_views(tables, typing, scratch, start)
