"""Finds data races: accesses by two invocations to one element, with no barrier of a common workgroup between them.

Workgroups run one after another, and so do the invocations of a phase. One witness per element and kind of access is
therefore enough: the earliest that can still race. Any later access of its kind races only where it does.
After a subgroup operation the witness's own invocation goes on, so one access by another is kept too.
"""

from dataclasses import dataclass
from typing import NamedTuple

from headrace.errors import KernelError
from headrace.ir import nodes
from headrace.ir.codes import Code

Access = nodes.Load | nodes.Store | nodes.Atomic


class Turn(NamedTuple):
    """The run of one invocation from one barrier to the next."""

    invocation: int
    group: int
    phase: int


@dataclass(slots=True)
class Clock:
    now: Turn


class AccessKind(NamedTuple):
    verb: str
    rivals: tuple[str, ...]


LOAD = AccessKind("loads", ("stores", "atomically updates"))
STORE = AccessKind("stores", ("stores", "atomically updates", "loads", "atomically loads"))
ATOMIC_LOAD = AccessKind("atomically loads", ("stores",))
ATOMIC_UPDATE = AccessKind("atomically updates", ("stores", "loads"))


class History:
    """The accesses to one array during one launch."""

    def __init__(self) -> None:
        self._witnesses: dict[str, dict[int, tuple[Turn, Access]]] = {verb: {} for verb in STORE.rivals}
        self._seconds: dict[tuple[str, int], tuple[Turn, Access]] = {}

    def record(self, kind: AccessKind, name: str, index: int, node: Access, now: Turn) -> None:
        own = self._witnesses[kind.verb]
        witness = own.get(index)
        if witness and witness[0] is now:
            return
        for verb in kind.rivals:
            rival = self._witnesses[verb].get(index)
            if rival and rival[0] is now:
                rival = self._seconds.get((verb, index))
            if rival and _are_unordered(rival[0], now):
                raise _race(f"`{name}[{index}]`", kind.verb, now, node, verb, *rival)
        if witness and _are_unordered(witness[0], now):
            self._seconds[kind.verb, index] = now, node
        else:
            own[index] = now, node


def _are_unordered(earlier: Turn, later: Turn) -> bool:
    return earlier.group != later.group or earlier.phase == later.phase


def _race(
    element: str, verb: str, turn: Turn, node: Access, rival_verb: str, rival: Turn, other: Access
) -> KernelError:
    file, line = other.location
    place = f"on line {line}" if file == node.location.file else f"at {file}:{line}"
    if rival.group == turn.group:
        reason, cure = "with no barrier between", "put `hr.barrier()` between the two accesses"
    else:
        reason, cure = "from another workgroup", "split the work into two launches"
    message = f"data race: invocation {turn.invocation} {verb} {element}"
    note = f"invocation {rival.invocation} {rival_verb} it {place}, {reason}"
    fix = f"give each invocation its own elements, make both accesses atomic, or {cure}."
    return KernelError([Code.DATA_RACE.at(node.location, message, fix, note)])
