"""The parts of a struct, for the accesses that do not name a member.

Followed word by word, those would put the pointers of each member into every other. So an access at an unknown place
reaches only the members of its *class*, which are those declared as the kind of pointer that it moves. And a struct
that is copied as bytes goes *in transit*: each type has one object for that, whose members get those of each struct
that is copied out, and give them to each struct of the type that is copied into.

The functions that wire nodes give `NONE` or False if room is short.
"""

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    COPIED_IN,
    COPIED_OUT,
    INDEXED,
    OPEN_ENDED,
    SCALARS,
    UNBOUNDED,
    UNTYPED,
)
from headrace.analysis.pointers.locations import (
    COPIED,
    OF_CLASS,
    PLAIN,
    Tables,
    connect,
    gcd,
    has_room,
    known_node,
    locate,
    new_node,
    node_at,
    set_node,
    take_step,
)
from headrace.ops.arrays import NONE

STRAY, TRANSIT, LATER_VIEWS, LENT_VIEW, FIRST_VIEW = range(5)
OWN_OBJECTS = 7
"""Each type has this many objects for the solver. Once its first views are used up, one serves for all others."""


@hr.record
class Fit:
    """A row of `Fits`."""

    struct: hr.u32
    whole: hr.u32
    offset: hr.u32
    stride: hr.u32
    span: hr.u32
    limit: hr.u32
    is_downcast: hr.u32


@hr.record
class Type:
    size: hr.u32
    first_fit: hr.u32
    last_fit: hr.u32
    first_part: hr.u32
    last_part: hr.u32
    """Both these ranges are in `Typing.fits`: the places where it fits, and its own parts."""
    has_pointers: hr.u32
    is_base: hr.u32
    """Whether another struct begins with it."""
    views: hr.u32
    """How many of its own objects are in use as views."""
    first_linked: hr.u32
    """Its objects that have a view or are one, or `NONE`. Any of them may be the header before some other view."""


@hr.struct
class Typing:
    types: hr.Out[Type]
    fits: hr.In[Fit]
    first_view: hr.u32
    """From here on, each type has its `OWN_OBJECTS`."""
    first_loose: hr.u32
    first_generic: hr.u32
    """These two are as in `Types`."""
    in_transit: hr.Out[hr.u32]
    """For each class, the node of the pointers that are kept or copied as bytes, or `NONE` if it has none yet."""


@hr.func
def own_object(typing: Typing, struct: hr.u32, which: hr.u32) -> hr.u32:
    return typing.first_view + OWN_OBJECTS * struct + which


@hr.func
def _may_meet(typing: Typing, fit: hr.u32, offset: hr.u32, stride: hr.u32, span: hr.u32) -> bool:
    place = typing.fits[fit]
    distance, period = hr.i32(offset - place.offset), gcd(stride, place.stride)
    if span != UNBOUNDED and (distance > hr.i32(place.span) or -distance > hr.i32(span)):
        return False
    return period == 0 or distance % hr.i32(period) == 0


@hr.func
def is_at(tables: Tables, typing: Typing, fit: hr.u32, location: hr.u32) -> bool:
    """Whether the part may start at the location. Any object may be an array of its type."""
    at = tables.locations[location]
    size = tables.objects[at.owner].size
    is_element = at.span == UNBOUNDED and at.stride == size and typing.fits[fit].span != OPEN_ENDED
    if not is_element and _may_meet(typing, fit, at.offset, at.stride, at.span):
        return True
    return at.stride % size == 0 and _may_meet(typing, fit, hr.u32(hr.i32(at.offset) % hr.i32(size)), 0, 0)


@hr.func
def _is_indexed(tables: Tables, owner: hr.u32) -> hr.u32:
    """An object may turn out to be an array late. What was wired before that is then wired again, in another role."""
    return hr.u32(tables.objects[owner].flags & INDEXED != 0)


@hr.func
def locate_part(tables: Tables, typing: Typing, owner: hr.u32, fit: hr.u32) -> hr.u32:
    """In any element, if the object may be an array."""
    place = typing.fits[fit]
    if _is_indexed(tables, owner) != 0 and place.stride == 0:
        return locate(tables, owner, place.offset, tables.objects[owner].size, UNBOUNDED, PLAIN)
    return locate(tables, owner, place.offset, place.stride, place.span, PLAIN)


@hr.func
def part_size(tables: Tables, typing: Typing, location: hr.u32) -> hr.u32:
    """Of the largest struct that starts at the location, or 0."""
    whole, size = tables.objects[tables.locations[location].owner].type, 0
    for part in range(typing.types[whole].first_part, typing.types[whole].last_part):
        if typing.fits[part].struct < len(typing.types) and is_at(tables, typing, part, location):
            size = max(size, typing.types[typing.fits[part].struct].size)
    return size


@hr.func
def _undeclared_node(tables: Tables, typing: Typing, owner: hr.u32, moved: hr.u32, is_store: bool) -> hr.u32:
    """For the pointers of one class where no member is declared, as in an array that follows the struct."""
    return node_at(tables, locate(tables, owner, 0, 0, 0, OF_CLASS + moved), is_store)


@hr.func
def member_class(typing: Typing, struct: hr.u32, offset: hr.u32) -> hr.u32:
    """The class of the struct's member at that offset. `UNTYPED` in a union of several."""
    found, size = SCALARS, typing.types[struct].size
    for part in range(typing.types[struct].first_part, typing.types[struct].last_part):
        held = typing.fits[part].struct
        if held >= len(typing.types) and (
            _may_meet(typing, part, offset, 0, 0) or _may_meet(typing, part, offset % size, 0, 0)
        ):
            found = held if found == SCALARS or found == held else UNTYPED
    return found


@hr.func
def class_node(
    tables: Tables,
    typing: Typing,
    owner: hr.u32,
    offset: hr.u32,
    span: hr.u32,
    moved: hr.u32,
    is_store: bool,
    has_undeclared: bool,
) -> hr.u32:
    """The node for the accesses of these bytes of a struct that move this class, or any if it is `UNTYPED`."""
    if not has_room(tables):
        return NONE
    location = locate(
        tables, owner, offset, 1, span, OF_CLASS + 4 * moved + 2 * hr.u32(has_undeclared) + _is_indexed(tables, owner)
    )
    if known_node(tables, location, is_store) != NONE:
        return known_node(tables, location, is_store)
    node, whole = new_node(tables), tables.objects[owner].type
    if has_undeclared:
        connect(tables, _undeclared_node(tables, typing, owner, moved, is_store), node, is_store)
    for part in range(typing.types[whole].first_part, typing.types[whole].last_part):
        held = typing.fits[part].struct
        if (held == moved or (moved == UNTYPED and held >= len(typing.types))) and _may_meet(
            typing, part, offset, 1, span
        ):
            if not has_room(tables):
                return NONE
            connect(tables, node_at(tables, locate_part(tables, typing, owner, part), is_store), node, is_store)
    set_node(tables, location, is_store, node)
    return node


@hr.func
def transit_node(tables: Tables, typing: Typing, moved: hr.u32) -> hr.u32:
    if typing.in_transit[moved] == NONE:
        typing.in_transit[moved] = new_node(tables)
    return typing.in_transit[moved]


@hr.func
def element_at(tables: Tables, typing: Typing, location: hr.u32, wanted: hr.u32) -> hr.u32:
    """The class of the scalar at the location. In a union that is the wanted one, if it is among them."""
    owner = tables.objects[tables.locations[location].owner]
    found = owner.element if owner.size == 0 else SCALARS
    for part in range(typing.types[owner.type].first_part, typing.types[owner.type].last_part):
        if typing.fits[part].struct >= len(typing.types) and found != wanted and is_at(tables, typing, part, location):
            found = typing.fits[part].struct
    return found


@hr.func
def copy_scalars(tables: Tables, typing: Typing, location: hr.u32, is_in: bool) -> None:
    """Puts in transit the variable, array or member at the location."""
    at = tables.locations[location]
    owner = tables.objects[at.owner]
    moved, cell = (
        element_at(tables, typing, location, NONE),
        locate(tables, at.owner, at.offset, at.stride, at.span, PLAIN),
    )
    if owner.size == 0:
        if owner.flags & (COPIED_IN if is_in else COPIED_OUT) != 0:
            return
        owner.flags |= COPIED_IN if is_in else COPIED_OUT
        cell = locate(tables, at.owner, 0, 1, UNBOUNDED, PLAIN)
    connect(tables, node_at(tables, cell, is_in), transit_node(tables, typing, moved), is_in)


@hr.func
def _join(tables: Tables, typing: Typing, start: hr.u32, fit: hr.u32, is_in: bool) -> bool:
    """Joins the members of the struct that starts at the location to those in transit of a type that it fits."""
    struct, transit = typing.fits[fit].struct, own_object(typing, typing.fits[fit].whole, TRANSIT)
    for part in range(typing.types[struct].first_part, typing.types[struct].last_part):
        place = typing.fits[part]
        if place.struct >= len(typing.types) and place.offset < typing.fits[fit].limit:
            if not has_room(tables):
                return False
            own = take_step(tables, start, place.offset, place.stride, place.span, PLAIN)
            sent = locate(tables, transit, place.offset, place.stride, place.span, PLAIN)
            connect(tables, node_at(tables, own, is_in), node_at(tables, sent, not is_in), is_in)
    return True


@hr.func
def _send(tables: Tables, typing: Typing, start: hr.u32, struct: hr.u32, is_in: bool) -> bool:
    """A struct goes in transit as itself, and may be filled from any that begins as it does."""
    for fit in range(typing.types[struct].first_fit, typing.types[struct].last_fit):
        place = typing.fits[fit]
        if place.offset == 0 and (is_in or place.whole == struct) and not _join(tables, typing, start, fit, is_in):
            return False
    return True


@hr.func
def copy_parts(tables: Tables, typing: Typing, location: hr.u32, is_in: bool) -> bool:
    """Puts in transit the structs that a copy from this location on may cover."""
    if not has_room(tables):
        return False
    at = tables.locations[location]
    owner, is_range = at.owner, at.stride == 1
    mark, whole = (
        locate(tables, owner, at.offset, at.stride, at.span, COPIED + _is_indexed(tables, owner)),
        tables.objects[owner].type,
    )
    if mark != owner and known_node(tables, mark, is_in) != NONE:
        return True
    for part in range(typing.types[whole].first_part, typing.types[whole].last_part):
        place = typing.fits[part]
        if place.struct >= len(typing.types):
            continue
        if is_range and (place.offset != at.offset or typing.types[place.struct].size - 1 > at.span):
            continue
        if not (is_range or is_at(tables, typing, part, location)):
            continue
        if not (
            has_room(tables) and _send(tables, typing, locate_part(tables, typing, owner, part), place.struct, is_in)
        ):
            return False
    if mark != owner:
        set_node(tables, mark, is_in, new_node(tables))
    return True
