"""What a pointer leads to when it is used as a struct.

- If the object's type has that struct at the location, or one that the program casts to it, the pointer *fits*.
- Other memory with no such struct there, such as a pool or a buffer, gets a *view*: a further object for its use as
  that struct. A *link* says that the view shares its bytes with the memory under it. It shares none with the views of
  unrelated structs.
- Otherwise the pointer came along with others through a `void *` or a union, or the memory was reused. All such
  pointers lead to one *stray* object for each struct, so what is stored through one is still loaded through another.
"""

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    ALLOCATED,
    BYTES,
    COLLAPSED,
    FOREIGN,
    LENT,
    OF_BYTES,
    OF_MEMBER,
    OPEN_ENDED,
    RELINKED,
    SCALARS,
    UNBOUNDED,
    UNTYPED,
    VIEWED,
    Access,
)
from headrace.analysis.pointers.locations import MEMBER, OPAQUE, PLAIN, TEXT, Link, Tables, connect, has_room, locate
from headrace.analysis.pointers.parts import (
    FIRST_VIEW,
    LATER_VIEWS,
    LENT_VIEW,
    OWN_OBJECTS,
    STRAY,
    TRANSIT,
    Typing,
    class_node,
    is_at,
    locate_part,
    own_object,
)
from headrace.ops.arrays import NONE


@hr.record
class Use:
    struct: hr.u32
    member: hr.u32
    """The offset that must lie within the part of the struct that is there."""
    kind: hr.u32
    how: hr.u32
    among: hr.u32
    """The set that the pointer is in."""


@hr.func
def _first_fit(typing: Typing, struct: hr.u32, whole: hr.u32) -> hr.u32:
    """Where the places of the struct in that type start. They end at the first row of another type."""
    first, last = typing.types[struct].first_fit, typing.types[struct].last_fit
    while first < last:
        middle = (first + last) // 2
        if typing.fits[middle].whole < whole:
            first = middle + 1
        else:
            last = middle
    return first


@hr.func
def _begins_with(typing: Typing, whole: hr.u32, struct: hr.u32) -> bool:
    fit = _first_fit(typing, struct, whole)
    while fit < typing.types[struct].last_fit and typing.fits[fit].whole == whole:
        if typing.fits[fit].offset == 0 and typing.fits[fit].limit == NONE:
            return True
        fit += 1
    return False


@hr.func
def settle(tables: Tables, typing: Typing, number: hr.u32, used_as: hr.u32) -> None:
    """Memory of no known type takes the first that it is used as. If allocated, it then takes any that begins so."""
    owner = tables.objects[number]
    if (
        owner.flags & COLLAPSED != 0
        or owner.type == used_as
        or (owner.type != UNTYPED and owner.flags & ALLOCATED == 0)
    ):
        return
    if owner.type == UNTYPED and (used_as == SCALARS or used_as >= len(typing.types)):
        owner.element, used_as = used_as, SCALARS
    if owner.type == UNTYPED or (
        used_as < len(typing.types)
        and 0 < owner.size < typing.types[used_as].size
        and _begins_with(typing, used_as, owner.type)
    ):
        owner.type, owner.size, owner.flags = used_as, typing.types[used_as].size, owner.flags | RELINKED
        if used_as == BYTES:
            text = tables.objects[own_object(typing, BYTES, TRANSIT)].contents
            connect(tables, text, owner.contents, True)
            owner.contents = text


@hr.func
def _list_as_linked(tables: Tables, typing: Typing, owner: hr.u32) -> None:
    whole = typing.types[tables.objects[owner].type]
    tables.objects[owner].next_of_type, whole.first_linked = whole.first_linked, owner


@hr.func
def _digest(owner: hr.u32, struct: hr.u32) -> hr.u32:
    digest = (owner * 0x9E3779B1 + struct) * 0x85EBCA6B
    return digest ^ digest >> 15


@hr.func
def _next_link(tables: Tables, owner: hr.u32, struct: hr.u32, link: hr.u32) -> hr.u32:
    """The object's next link to its view as the struct, or with `NONE` the first."""
    link = tables.link_numbers.first(_digest(owner, struct)) if link == NONE else tables.link_numbers.next(link)
    while link != NONE and (
        tables.links[link].owner != owner or tables.objects[tables.links[link].view].type != struct
    ):
        link = tables.link_numbers.next(link)
    return link


@hr.func
def _add_link(
    tables: Tables, owner: hr.u32, offset: hr.u32, span: hr.u32, view: hr.u32, is_guessed: bool, is_overlay: bool
) -> None:
    base = tables.objects[owner]
    tables.links.append(Link(owner, offset, span, view, hr.u32(is_guessed), hr.u32(is_overlay), base.first_link))
    base.first_link = tables.link_numbers.add(_digest(owner, tables.objects[view].type))
    base.flags |= RELINKED


@hr.func
def _overlay(tables: Tables, typing: Typing, owner: hr.u32, offset: hr.u32, span: hr.u32, view: hr.u32) -> bool:
    """A view that lies over a struct's members shares the pointers of each class with them. False if room is short."""
    struct = tables.objects[view].type
    for part in range(typing.types[struct].first_part, typing.types[struct].last_part):
        moved = typing.fits[part].struct
        for direction in range(2 if moved >= len(typing.types) else 0):
            under = class_node(tables, typing, owner, offset, span, moved, direction == 0, False)
            over = class_node(tables, typing, view, 0, UNBOUNDED, moved, direction != 0, False)
            if under == NONE or over == NONE or not has_room(tables):
                return False
            connect(tables, under, over, direction == 0)
    return True


@hr.func
def _link(
    tables: Tables,
    typing: Typing,
    owner: hr.u32,
    offset: hr.u32,
    span: hr.u32,
    struct: hr.u32,
    is_guessed: bool,
    is_overlay: bool,
) -> bool:
    """Makes sure that these bytes have a view as the struct. False if room is short."""
    base = tables.objects[owner]
    view, link = NONE, _next_link(tables, owner, struct, NONE)
    while link != NONE:
        known = tables.links[link]
        if (
            known.offset == offset
            and known.span == span
            and known.is_guessed <= hr.u32(is_guessed)
            and known.is_overlay >= hr.u32(is_overlay)
        ):
            return True
        view, link = known.view, _next_link(tables, owner, struct, link)
    if base.flags & LENT != 0:
        view = own_object(typing, struct, LENT_VIEW)
    is_new = view == NONE and FIRST_VIEW + typing.types[struct].views < OWN_OBJECTS
    if view == NONE:
        view = own_object(typing, struct, FIRST_VIEW + typing.types[struct].views if is_new else LATER_VIEWS)
    if (is_overlay and base.size != 0 and not _overlay(tables, typing, owner, offset, span, view)) or not has_room(
        tables
    ):
        return False
    if is_new:
        typing.types[struct].views += 1
    if tables.objects[view].flags & VIEWED == 0:
        _list_as_linked(tables, typing, view)
    if base.first_link == NONE and base.size != 0 and owner < typing.first_view:
        _list_as_linked(tables, typing, owner)
    if base.type == BYTES and tables.objects[view].flags & OF_BYTES == 0:
        _add_link(tables, own_object(typing, BYTES, TRANSIT), 0, UNBOUNDED, view, True, False)
    _add_link(tables, owner, offset, span, view, is_guessed, is_overlay)
    tables.objects[view].flags |= RELINKED | VIEWED | (OF_BYTES if base.type == BYTES else 0)
    return True


@hr.func
def _list_views(tables: Tables, typing: Typing, owner: hr.u32, struct: hr.u32, found: hr.Vector[hr.u32]) -> None:
    """Those as the struct, and as any that begins with it."""
    link = _next_link(tables, owner, struct, NONE)
    if link != NONE:
        found.append(tables.links[link].view)
    link = NONE if typing.types[struct].is_base == 0 else tables.objects[owner].first_link
    while link != NONE:
        view = tables.links[link].view
        if tables.objects[view].type != struct and _begins_with(typing, tables.objects[view].type, struct):
            found.append(view)
        link = tables.links[link].sibling


@hr.func
def _list_parts(tables: Tables, typing: Typing, location: hr.u32, use: hr.In[Use], found: hr.Vector[hr.u32]) -> hr.u32:
    """Lists where the pointer fits in its struct. Gives 1 if it fits wholly, else 0, or `NONE` if room is short."""
    at = tables.locations[location]
    struct, owner, whole = use[0].struct, at.owner, tables.objects[at.owner].type
    # A pointer to scalars does not record how far it has moved, so it may have come to any part.
    is_moved = at.role == MEMBER or at.stride == 1 or tables.objects[owner].flags & COLLAPSED != 0
    fit, is_whole = _first_fit(typing, struct, whole), False
    while fit < typing.types[struct].last_fit and typing.fits[fit].whole == whole:
        place = typing.fits[fit]
        if not has_room(tables):
            return NONE
        if use[0].member < place.limit:
            if not is_moved and is_at(tables, typing, fit, location):
                found.append(
                    location if at.role == PLAIN else locate(tables, owner, at.offset, at.stride, at.span, PLAIN)
                )
                return hr.u32(place.limit == NONE)
            if is_moved:
                found.append(locate_part(tables, typing, owner, fit))
                is_whole = is_whole or place.limit == NONE
        fit += 1
    return hr.u32(is_whole)


@hr.func
def list_uses(tables: Tables, typing: Typing, location: hr.u32, use: hr.In[Use], found: hr.Vector[hr.u32]) -> bool:
    """Lists the locations at which the struct starts when the pointer is used as one. False if room is short."""
    at = tables.locations[location]
    owner = tables.objects[at.owner]
    struct, kind = use[0].struct, Access.CAST if use[0].kind == Access.CAST_SCALARS else use[0].kind
    if owner.flags & FOREIGN != 0:
        found.append(location)
        return True

    if not has_room(tables):
        return False
    is_cast = kind >= Access.GUESS
    if owner.type == UNTYPED or ((kind == Access.CHOOSE or kind == Access.CAST) and at.offset | at.stride == 0):
        if owner.type == UNTYPED and kind == Access.GUESS:
            owner.guessed_among = use[0].among
        settle(tables, typing, at.owner, struct)
    first, span, is_bytes, is_guessed = 0, UNBOUNDED, True, kind <= Access.GUESS
    if owner.size != 0:
        fits = _list_parts(tables, typing, location, use, found)
        if fits == NONE or (fits == 1 and (at.stride != 1 or at.span == UNBOUNDED)):
            return fits == 1
        is_past = at.span != UNBOUNDED and hr.i32(at.offset) >= hr.i32(owner.size)
        is_bytes = at.stride == 1 or is_past or owner.flags & COLLAPSED != 0 or kind == Access.CAST_INSIDE
        is_as_sure = kind == Access.CAST or (
            kind == Access.GUESS
            and owner.guessed_among != 0
            and (owner.guessed_among == use[0].among or typing.types[struct].has_pointers == 0)
        )
        if is_as_sure and not is_bytes and location == at.owner:
            # One call allocates for several types, or the memory is used again.
            is_bytes, is_guessed = True, True
        elif at.span != UNBOUNDED and at.offset < owner.size:
            first, span = at.offset, at.span if at.stride == 1 else typing.types[struct].size - 1
        elif is_past or kind != Access.CAST_INSIDE:
            # At an unknown place in a struct that has no such part, it is what follows that struct.
            first, span = owner.size, OPEN_ENDED
        if (
            not is_guessed
            and at.owner >= typing.first_view
            and (at.span == UNBOUNDED or hr.i32(at.offset) < 0 or at.role == MEMBER)
        ):
            # The way back from a view, as from a block to the header before it.
            header = typing.types[struct].first_linked
            while header != NONE:
                found.append(header)
                header = tables.objects[header].next_of_type
    is_linked = (
        is_cast
        and at.role != OPAQUE
        and not (is_guessed and at.role == TEXT and typing.types[struct].has_pointers != 0)
    )
    if is_guessed and owner.type == SCALARS and owner.element != SCALARS:
        is_linked = False
    if owner.flags & LENT != 0:
        is_linked = (kind == Access.RELOAD and use[0].how & OF_MEMBER == 0) or kind > Access.GUESS
    is_words = use[0].kind == Access.CAST_SCALARS and owner.type == SCALARS and owner.element > SCALARS
    is_overlay = (kind == Access.CAST_INSIDE and owner.size != 0) or is_words
    for fit in range(typing.types[struct].first_fit, typing.types[struct].last_fit if is_bytes and is_linked else 0):
        # Bytes that are cast to a header may be cast on to a struct that the program derives from it.
        whole = typing.fits[fit].whole
        is_derived = typing.fits[fit].is_downcast != 0 and not (is_guessed and typing.types[whole].has_pointers != 0)
        if (whole == struct or is_derived) and not _link(
            tables, typing, at.owner, first, span, whole, is_guessed, is_overlay
        ):
            return False
    count = len(found)
    if is_bytes and owner.first_link != NONE:
        _list_views(tables, typing, at.owner, struct, found)
    if len(found) == count and owner.type == UNTYPED and owner.flags & (COLLAPSED | LENT) == COLLAPSED:
        found.append(location)
    if len(found) == count:
        found.append(own_object(typing, struct, STRAY))
        tables.objects[own_object(typing, struct, STRAY)].flags |= VIEWED
    return True
