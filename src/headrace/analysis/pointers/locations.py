"""Numbers the locations that the analysis meets, and joins the stores to the loads that they overlap."""

from headrace import lang as hr
from headrace.analysis.pointers.constraints import BYTES, COLLAPSED, INDEXED, OPEN_ENDED, RELINKED, UNBOUNDED
from headrace.ops.arrays import NONE

PLAIN, MEMBER, TEXT, CONVERTED, OPAQUE, COPIED = range(6)
OF_CLASS = COPIED + 2
"""The roles of a location in a struct.

A pointer leads to a struct, to a member that is a scalar or an array of them, or to the bytes of a struct that it was
converted from. A pointer to those bytes is *opaque* once it has been in memory, where all kinds of pointers meet. It
can then be converted back, or reach a member by its offset, but it is not used as text. A pointer into an array of
characters is *text* once it has been in memory as such, also outside a struct. No guess takes that to hold pointers.

The other roles are places that the solver keeps nodes for: the mark of a part that is in transit, and from `OF_CLASS`
on, the pointers of one class within some bytes.
"""

STRUCT_FACTOR = 10
"""A struct may have this many times more locations than other objects, as it has one for each member."""


@hr.record
class Location:
    owner: hr.u32
    offset: hr.u32
    stride: hr.u32
    span: hr.u32
    role: hr.u32
    loaded: hr.u32
    stored: hr.u32
    """The nodes for what is loaded from it and what is stored to it. Each is `NONE` until that happens."""
    sibling: hr.u32
    """The next location of the same object, or `NONE`."""


@hr.record
class Link:
    """The bytes from `offset` to `offset + span` in `owner` are also those of a view."""

    owner: hr.u32
    offset: hr.u32
    span: hr.u32
    view: hr.u32
    is_guessed: hr.u32
    is_overlay: hr.u32
    """Whether the view lies over pointers that are used as such, and so shares them."""
    sibling: hr.u32


@hr.record
class Edge:
    source: hr.u32
    target: hr.u32


@hr.record
class Object:
    flags: hr.u32
    type: hr.u32
    size: hr.u32
    """Of its type if that is a struct, else 0."""
    extent: hr.u32
    period: hr.u32
    kind: hr.u32
    """These three are as in `Bounds`."""
    element: hr.u32
    """As in `Types.elements`."""
    guessed_among: hr.u32
    """If its type is only that of the first `GUESS` to reach it, the set that it was in then. Else 0."""
    locations: hr.u32
    """How many it has."""
    first_link: hr.u32
    copied_in: hr.u32
    copied_out: hr.u32
    """The links from which on the views are already in transit."""
    mark: hr.u32
    """Of the group that last accessed it as a view."""
    next_of_type: hr.u32
    """In the list that `Type.first_linked` starts."""
    contents: hr.u32
    """The node that all its stores flow to. In a collapsed object, they go there directly, and loads read it."""


@hr.struct
class Tables:
    """Location `o` is the start of object `o`, and heads the list of that object's locations."""

    objects: hr.Out[Object]
    locations: hr.Vector[Location]
    numbers: hr.HashMap
    """Finds the locations that are no starts: entry `e` is location `len(objects) + e`."""
    links: hr.Vector[Link]
    link_numbers: hr.HashMap
    """Finds the links by their owner and the type of their view."""
    edges: hr.Vector[Edge]
    marks: hr.Vector[hr.u32]
    """For each node, the mark of the group that last listed it."""
    width: hr.u32
    most_locations: hr.u32


@hr.func
def gcd(first: hr.u32, second: hr.u32) -> hr.u32:
    while second != 0:
        first, second = second, first % second
    return first


@hr.func
def new_node(tables: Tables) -> hr.u32:
    tables.marks.append(0)
    return len(tables.marks) - 1


@hr.func
def _collapse(tables: Tables, owner: hr.u32) -> None:
    # Its start now stands for every offset, so the steps that its bounds refused are tried again.
    is_bounded = tables.objects[owner].extent | tables.objects[owner].kind != 0
    tables.objects[owner].flags |= COLLAPSED | (RELINKED if is_bounded else 0)
    location = owner
    while location != NONE:
        if tables.locations[location].loaded != NONE:
            tables.edges.append(Edge(tables.objects[owner].contents, tables.locations[location].loaded))
        location = tables.locations[location].sibling


@hr.func
def locate(tables: Tables, owner: hr.u32, offset: hr.u32, stride: hr.u32, span: hr.u32, role: hr.u32) -> hr.u32:
    """The number of a location. That is the object's start if one more location would collapse it."""
    whole = tables.objects[owner]
    kind = role if whole.size != 0 or (whole.type == BYTES and role == TEXT) else PLAIN
    if whole.flags & COLLAPSED != 0 or offset | stride | kind == 0:
        return owner
    if (whole.type == BYTES and offset | stride != 0) or (
        span == UNBOUNDED and whole.size != 0 and stride % whole.size != 0
    ):
        offset, stride, span = 0, 1, UNBOUNDED
    elif span == UNBOUNDED and whole.size != 0:
        offset, stride = offset % whole.size, whole.size
    elif whole.period != 0 and span != UNBOUNDED and offset >= whole.period:
        stride = gcd(stride, whole.period)
        offset, span = hr.u32(hr.i32(offset) % hr.i32(stride)), UNBOUNDED
    is_element = (
        whole.size != 0
        and stride != 1
        and (stride == whole.size or (stride == 0 and offset >= whole.size))
        and role == PLAIN
    )
    if is_element and whole.flags & INDEXED == 0:
        whole.flags |= INDEXED | RELINKED
    digest = (((owner * 0x9E3779B1 + offset) * 0x85EBCA6B + stride) * 0x2C1B3C6D + span) * 0x297A2D39 + kind
    digest ^= digest >> 15
    entry = tables.numbers.first(digest)
    while entry != NONE:
        known = tables.locations[len(tables.objects) + entry]
        is_same = known.owner == owner and known.offset == offset and known.stride == stride and known.span == span
        if is_same and known.role == kind:
            return len(tables.objects) + entry
        entry = tables.numbers.next(entry)

    if whole.locations >= tables.most_locations * (1 if whole.size == 0 else STRUCT_FACTOR):
        _collapse(tables, owner)
        return owner
    whole.locations += 1
    start = tables.locations[owner]
    tables.locations.append(Location(owner, offset, stride, span, kind, NONE, NONE, start.sibling))
    start.sibling = len(tables.objects) + tables.numbers.add(digest)
    return start.sibling


@hr.func
def take_step(tables: Tables, location: hr.u32, offset: hr.u32, stride: hr.u32, span: hr.u32, role: hr.u32) -> hr.u32:
    origin = tables.locations[location]
    if stride == 1 and span < origin.stride and tables.objects[origin.owner].size != 0:
        # Characters hold no pointers, so those of the first element of an array of structs stand for all.
        return locate(tables, origin.owner, origin.offset + offset, 1, span, role)
    is_in_array = origin.stride != 0 and origin.span != UNBOUNDED
    if is_in_array and hr.i32(offset) > 0 and offset % origin.stride == 0:
        offset = 0
    if is_in_array and span == UNBOUNDED:
        offset = hr.u32(hr.i32(offset) % hr.i32(gcd(stride, origin.stride)))
    offset, stride = offset + origin.offset, gcd(stride, origin.stride)
    if is_in_array and (span >= OPEN_ENDED or origin.stride == 1):
        span = min(origin.span + origin.stride - stride, OPEN_ENDED)
    elif span == UNBOUNDED or origin.span == UNBOUNDED:
        offset, span = hr.u32(hr.i32(offset) % hr.i32(stride)), UNBOUNDED
    else:
        span = min(span + origin.span, OPEN_ENDED)
    return locate(tables, origin.owner, offset, stride, span, role)


@hr.func
def _reach(tables: Tables, location: hr.u32) -> hr.i32:
    """How many bytes from its offset an access may touch. One in an array of narrow elements ends with the array."""
    accessed = tables.locations[location]
    return hr.i32(accessed.span + (accessed.stride if 0 < accessed.stride < tables.width else tables.width))


@hr.func
def _is_in_array(tables: Tables, member: hr.u32, location: hr.u32) -> bool:
    """Whether a member of any element of an array of structs may be at the location, which is in an array itself."""
    array = tables.locations[location]
    distance = (
        member + tables.objects[array.owner].size - array.offset % tables.objects[array.owner].size
    ) % tables.objects[array.owner].size
    is_whole = array.stride % tables.objects[array.owner].size == 0
    return (
        distance == 0
        if is_whole
        else member >= array.offset and member - array.offset <= array.span and distance % array.stride == 0
    )


@hr.func
def _overlap(tables: Tables, first: hr.u32, second: hr.u32) -> bool:
    one = tables.locations[first]
    two = tables.locations[second]
    if max(one.role, two.role) >= COPIED:
        return first == second
    size = tables.objects[one.owner].size
    if one.stride == size and one.span == UNBOUNDED and two.stride != 0 and two.span != UNBOUNDED:
        return _is_in_array(tables, one.offset, second)
    if two.stride == size and two.span == UNBOUNDED and one.stride != 0 and one.span != UNBOUNDED:
        return _is_in_array(tables, two.offset, first)
    distance = hr.i32(one.offset - two.offset)
    if max(one.span, two.span) != UNBOUNDED and (
        distance >= _reach(tables, second) or -distance >= _reach(tables, first)
    ):
        return False
    period = gcd(one.stride, two.stride)
    phase = hr.u32(distance % hr.i32(period))
    return phase < tables.width or period - phase < tables.width


@hr.func
def connect(tables: Tables, memory: hr.u32, other: hr.u32, is_store: bool) -> None:
    tables.edges.append(Edge(other if is_store else memory, memory if is_store else other))


@hr.func
def known_node(tables: Tables, location: hr.u32, is_store: bool) -> hr.u32:
    """As `node_at`, but `NONE` if there is none yet."""
    accessed = tables.locations[location]
    owner = tables.objects[accessed.owner]
    if owner.flags & COLLAPSED != 0 or owner.type == BYTES:
        return owner.contents
    return accessed.stored if is_store else accessed.loaded


@hr.func
def set_node(tables: Tables, location: hr.u32, is_store: bool, node: hr.u32) -> None:
    if is_store:
        tables.locations[location].stored = node
    else:
        tables.locations[location].loaded = node


@hr.func
def node_at(tables: Tables, location: hr.u32, is_store: bool) -> hr.u32:
    """The node for the stores to the location, or for the loads from it."""
    node, other = known_node(tables, location, is_store), tables.locations[location].owner
    if node != NONE:
        return node
    node = new_node(tables)
    set_node(tables, location, is_store, node)
    if is_store:
        connect(tables, tables.objects[other].contents, node, True)
    while other != NONE:
        opposite = tables.locations[other].loaded if is_store else tables.locations[other].stored
        if opposite != NONE and _overlap(tables, location, other):
            connect(tables, opposite, node, is_store)
        other = tables.locations[other].sibling
    return node


@hr.func
def has_room(tables: Tables) -> bool:
    """For a link and a few new locations, each with its nodes and their edges."""
    return (
        tables.locations.has_room(8)
        and tables.numbers.has_room(8)
        and tables.links.has_room(2)
        and tables.link_numbers.has_room(2)
        and tables.marks.has_room(16)
        and tables.edges.has_room(16 * STRUCT_FACTOR * tables.most_locations)
    )
