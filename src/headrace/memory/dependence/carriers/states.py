"""How data travels along the flow of pointers: what a pointer may say of it, and how each kind of link changes that."""

from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from headrace.memory.dependence.carriers.containers import Cargo

_DEEPEST = {Cargo.TEXT: 3, Cargo.POINTERS: 2}
"""This depth also stands for every greater one."""


class Link(IntEnum):
    """How a pointer flows from one node to another."""

    MOVE = auto()
    LIST = auto()
    """Into a `va_list`. Few functions write through one, and those to some of its arguments only."""
    STORE = auto()
    FETCH = auto()
    """Into a place, and out of one."""
    PUT = auto()
    LOAD = auto()
    """Into a container, and out of one. The link joins the pointer to one that leads to the container."""
    STORE_OWNED = auto()
    PUT_OWNED = auto()
    """Into a member that has buffers of its own."""
    COPY = auto()
    """From a pointer to a container, to one to its copy."""
    HOLD = auto()
    FILL = auto()
    """From places to the address of the memory that they lie in, and back."""
    HOLD_NEW = auto()
    FILL_NEW = auto()
    """The same for new memory, where nothing was put before."""


class Way(Enum):
    READ = auto()
    """The pointer leads to the data. This goes forward."""
    RECORD = auto()
    """Like `READ`, for the bytes of a record. No struct is laid over those, and their address is not stored."""
    WRITTEN = auto()
    """The data was written through it. This goes backward."""
    SOUGHT = auto()
    """It was written through a pointer from this container. This goes forward, to where that pointer was put in."""
    OWNED = auto()
    """Like `WRITTEN`, for a pointer that was given to an owner. An owner seldom writes to what it only borrowed."""


class State(NamedTuple):
    cargo: Cargo
    """Whether the data is text, or a pointer that is input itself."""
    way: Way
    depth: int
    """How many pointers must be loaded to get at the data."""
    stored: int = 0
    """How many of those the write put there. 0 if it wrote the data itself."""

    @property
    def needs(self) -> Cargo:
        return Cargo.POINTERS if self.depth else self.cargo

    @property
    def outer(self) -> "State":
        """The same for a pointer to where this one lies."""
        return self._replace(depth=min(self.depth + 1, _DEEPEST[self.cargo]))

    @property
    def inner(self) -> "State":
        return self._replace(depth=self.depth - 1)

    @property
    def read(self) -> "State":
        return State(self.cargo, Way.READ, self.depth)


class Transition(NamedTuple):
    before: State
    after: State
    is_backward: bool = False
    is_borrowed: bool = False


OWNED, RECORD = State(Cargo.TEXT, Way.OWNED, 0), State(Cargo.TEXT, Way.RECORD, 0)
STATES = [
    OWNED,
    RECORD,
    *(
        State(cargo, way, depth, stored)
        for cargo, deepest in _DEEPEST.items()
        for depth in range(deepest + 1)
        for way, count in ((Way.READ, 1), (Way.WRITTEN, depth + 1), (Way.SOUGHT, depth))
        for stored in range(count)
    ),
]


def access_state(cargo: Cargo, depth: int, is_write: bool) -> State:
    return State(cargo, Way.WRITTEN if is_write else Way.READ, min(depth, _DEEPEST[cargo]))


def turns() -> Iterator[Transition]:
    """What holds of the same pointer."""
    for state in STATES:
        if state.way in (Way.WRITTEN, Way.OWNED):
            yield Transition(state, state.read)
        if state.way is Way.WRITTEN and state.stored < state.depth:
            yield Transition(state, state._replace(way=Way.SOUGHT))


def transitions(link: Link) -> Iterator[Transition]:
    for state in STATES:
        yield from (Transition(state, each) for each in _forward(link, state) if each in STATES)
        after, is_borrowed = _backward(link, state)
        if after in STATES:
            is_owned = link in (Link.STORE_OWNED, Link.PUT_OWNED) and after.needs == Cargo.TEXT
            yield Transition(state, OWNED if is_owned else after, True, is_borrowed)


def _forward(link: Link, state: State) -> list[State]:
    is_deepest = state.depth == _DEEPEST[state.cargo]
    match link, state.way:
        case Link.MOVE, Way.RECORD:
            return [state]
        case Link.MOVE | Link.LIST | Link.STORE | Link.STORE_OWNED | Link.FETCH, Way.READ | Way.SOUGHT:
            return [state]
        case Link.LOAD, Way.READ | Way.SOUGHT:
            return [state.inner, state] if is_deepest and state.way is Way.READ else [state.inner]
        case Link.PUT | Link.PUT_OWNED, Way.READ:
            return [State(state.cargo, Way.WRITTEN, state.outer.depth, state.outer.depth)]
        case Link.COPY, Way.READ if state.depth:
            return [State(state.cargo, Way.WRITTEN, state.depth, state.depth)]
        case Link.HOLD | Link.HOLD_NEW, Way.READ:
            return [state.outer]
        case Link.FILL | Link.FILL_NEW, Way.WRITTEN if state.stored == state.depth:
            return [state.inner.read, state.read] if is_deepest else [state.inner.read]
    return []


def _backward(link: Link, state: State) -> tuple[State | None, bool]:
    """Also whether that takes a function to have written to a buffer which it only borrowed."""
    written = state._replace(way=Way.WRITTEN)
    match link, state.way:
        case Link.MOVE, Way.WRITTEN | Way.OWNED:
            return state, False
        case Link.LIST, Way.WRITTEN:
            return state, True
        case Link.STORE | Link.STORE_OWNED, Way.WRITTEN:
            return state, False
        case Link.FETCH, Way.WRITTEN | Way.OWNED:
            return written, state.way is Way.OWNED
        case Link.LOAD, Way.WRITTEN | Way.OWNED:
            return written.outer, state.way is Way.OWNED
        case (Link.PUT | Link.PUT_OWNED, Way.SOUGHT) | (Link.HOLD, Way.WRITTEN):
            return written.inner, False
        case Link.COPY, Way.SOUGHT:
            return written, state.cargo == Cargo.TEXT and not state.stored
        case Link.FILL, Way.WRITTEN:
            return state.outer._replace(way=Way.SOUGHT), False
    return None, False
