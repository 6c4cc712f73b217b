"""Records which nodes read and write memory and variables. `sdg.py` turns the record into edges."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.memory.dependence.addresses import AddressSets
from headrace.ops.arrays import Mask, Words
from headrace.ops.tables import Table


class Access(IntEnum):
    """A strong update replaces what a region holds, and a weak update adds to it."""

    READ = 0
    WRITE = 1
    """A strong update of a region that it certainly covers, and a weak update of any other."""
    WEAK_WRITE = 2
    STRING_WRITE = 3
    """Like `WRITE`, and also strong if it certainly starts at the region's first byte, as a new string does."""
    STRING_KILL = 4
    """Only the strong updates of `STRING_WRITE`."""
    STRING_CLEAN = 5
    """The same for all strings of the region, and not only for the one at its start."""
    KILL = 6
    """A strong update of each flow-sensitive region that it may touch, even one that stands for many heap blocks."""


def adds_data(kinds: Words) -> Mask:
    """Whether each access is a write that counts even where it can only be a weak update."""
    return np.logical_and(kinds >= Access.WRITE, kinds <= Access.STRING_WRITE)


class Phase(IntEnum):
    """The order of the accesses of one instruction."""

    ENTRY = 0
    READ = 1
    WRITE = 2
    AFTER = 3
    CHECK = 4
    LAST = 5


class MemoryAccesses(NamedTuple):
    kind: Words
    phase: Words
    node: Words
    size: Words


class VariableAccesses(NamedTuple):
    row: Words
    phase: Words
    variable: Words
    node: Words
    is_write: Words


class Copies(NamedTuple):
    """The nodes that read and write for each copy of memory, or for each piece of one."""

    reader: Words
    writer: Words


class PointerMoves(NamedTuple):
    node: Words
    pointers: AddressSets

    @staticmethod
    def concatenated(parts: list["PointerMoves"]) -> "PointerMoves":
        nodes, pointers = zip(*parts, PointerMoves(none := np.empty(0, np.uint32), AddressSets.of(none)), strict=True)
        return PointerMoves(np.concatenate(nodes), AddressSets.concatenated(list(pointers)))


class AccessLog:
    def __init__(self) -> None:
        self.memory = Table(MemoryAccesses)
        self.addresses: list[AddressSets] = []
        """Of the rows of `memory`, in batches."""
        self.variables, self.copies = Table(VariableAccesses), Table(Copies)
        self.stored_pointers, self.returned_pointers = list[PointerMoves](), list[PointerMoves]()
        """What library calls store and return, by the node that writes and by the call."""

    def add(
        self,
        kind: ArrayLike,
        nodes: Words,
        addresses: AddressSets,
        sizes: ArrayLike,
        phase: Phase | None = None,
    ) -> None:
        """Each node reads or writes that many bytes at its address, when its instruction runs."""
        phases = np.where(np.equal(kind, Access.READ), Phase.READ, Phase.WRITE) if phase is None else int(phase)
        self.memory.add(kind, phases, nodes, sizes)
        self.addresses.append(addresses)

    def add_variable(
        self, phase: ArrayLike, rows: Words, variables: ArrayLike, nodes: Words, is_write: ArrayLike
    ) -> None:
        """Each node reads or replaces a variable at an instruction. A local is named by the row that declares it."""
        self.variables.add(rows, phase, variables, nodes, is_write)

    def add_updates(self, phase: ArrayLike, rows: Words, variables: Words, nodes: Words, is_strong: Mask) -> None:
        """Each node writes a variable. For a weak update, it first reads the old value."""
        update = np.repeat(np.arange(len(rows)), 2 - is_strong)
        phases, is_last = np.broadcast_to(phase, rows.shape)[update], np.diff(update, append=len(rows)) != 0
        self.add_variable(phases, rows[update], variables[update], nodes[update], is_last)
