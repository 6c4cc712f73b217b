"""Runs one round of a loop for all 256 values of the byte that it reads, to see which let it go on."""

import operator
import string
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from headrace.checks.taint.relations.frames import Frame
from headrace.checks.taint.relations.libc import literal
from headrace.checks.taint.relations.terms import Atom, Origin, Term
from headrace.llvm.code import Numbers, Op
from headrace.llvm.opcodes import Binary, Predicate
from headrace.ops.arrays import NONE, Mask

EVERY_BYTE = (1 << 256) - 1
_BYTES = np.arange(256)
_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {
    "isupper": string.ascii_uppercase,
    "islower": string.ascii_lowercase,
    "isalpha": string.ascii_letters,
    "isdigit": string.digits,
    "isxdigit": string.hexdigits,
    "isspace": string.whitespace,
    "isprint": _GRAPHIC + " ",
    "isgraph": _GRAPHIC,
    "isblank": " \t",
    "iscntrl": "".join(map(chr, [*range(32), 127])),
    "ispunct": string.punctuation,
    "isalnum": string.ascii_letters + string.digits,
}
"""In the order of their bits in glibc's table, which starts at the upper byte."""
_COMPARISONS: dict[int, Callable[[Numbers, Numbers], Mask]] = {
    Predicate.EQ: operator.eq,
    Predicate.NE: operator.ne,
    **dict.fromkeys((Predicate.ULT, Predicate.SLT), operator.lt),
    **dict.fromkeys((Predicate.ULE, Predicate.SLE), operator.le),
    **dict.fromkeys((Predicate.UGT, Predicate.SGT), operator.gt),
    **dict.fromkeys((Predicate.UGE, Predicate.SGE), operator.ge),
}
_BITWISE: dict[int, Callable[[Numbers, Numbers], Numbers]] = {Binary.AND: operator.and_, Binary.OR: operator.or_}
_MOST_BLOCKS = 60
"""A loop that is longer than this does more than check."""


class Flag(NamedTuple):
    """A variable that a loop changes on a bad byte, and its value until then."""

    variable: Atom
    value: int


def surviving_bytes(cursor: Atom, address: Term, flag: Flag | None) -> int:
    """A bit for each value that the byte at `address` may have when the loop of this cursor starts another round."""
    code, run = cursor.frame.code, _Round(cursor, address)
    ends = [each for each in code.predecessors(cursor.block) if code.dominates(cursor.block, each)]
    survives = np.logical_or.reduce([run.takes(cursor.frame, each, cursor.block) for each in ends])
    if flag and flag.variable.block == cursor.block:
        survives &= run.keeps(flag, ends)
    return int.from_bytes(np.packbits(survives | run.stored, bitorder="little").tobytes(), "little")


def _among(values: Numbers, characters: str) -> Numbers:
    return np.isin(values, list(map(ord, characters))).astype(np.int64)


class _Round:
    """Each array has an element for each value of the byte. `None` stands for a value that depends on more."""

    def __init__(self, cursor: Atom, address: Term) -> None:
        self._address, self._every = address, np.ones(256, np.bool_)
        self._reaching: dict[tuple[Frame, int], Mask] = {(cursor.frame, cursor.block): self._every}
        self._values: dict[Atom, Numbers | None] = {}
        self.stored = ~self._every
        """The values that the round may put in the byte's place."""

    def keeps(self, flag: Flag, ends: list[int]) -> Mask:
        """Whether the flag may keep its value. Every value may, if the loop can also set it back."""
        outcomes = []
        for before in (flag.value, flag.value ^ 1):
            self._values = {flag.variable: np.full(256, before)}
            found = [self._term(case.value) for case in flag.variable.cases if case.predecessor in ends]
            outcomes.append(self._every if len(found) != 1 or found[0] is None else found[0] == flag.value)
        return self._every if outcomes[1].any() else outcomes[0]

    def takes(self, frame: Frame, source: int, target: int) -> Mask:
        """Whether control may pass along the edge, with the byte still in its place."""
        code, reaches = frame.code, self._reaches(frame, source)
        for pointer, stored in (code.operands[each] for each in code.byte_stores_in[source]):
            if frame.value(pointer) == self._address:
                values = self._term(frame.value(stored))
                self.stored = self._every if values is None else self.stored | np.isin(_BYTES, values[reaches] & 255)
                return ~self._every
        if code.if_true[source] == NONE or (truth := self._term(frame.condition(source))) is None:
            return reaches
        takes: Mask = reaches & ((truth != 0) == (code.if_true[source] == target))
        return takes

    def _reaches(self, frame: Frame, block: int) -> Mask:
        if (frame, block) not in self._reaching:
            self._reaching[frame, block] = self._every
            if len(self._reaching) <= _MOST_BLOCKS and (sources := frame.code.predecessors(block)):
                self._reaching[frame, block] = np.logical_or.reduce(
                    [self.takes(frame, each, block) for each in sources]
                )
        return self._reaching[frame, block]

    def _term(self, term: Term) -> Numbers | None:
        for atom in term.atoms():
            # `strchr("-_.", byte)` is a pointer, of which only the truth is used.
            if atom.function == "strchr" and len(atom.inputs) == 2 and (listed := literal(atom.inputs[0])) is not None:
                return None if (sought := self._term(atom.inputs[1])) is None else _among(sought, listed + "\0")
        if abs(term.constant) >= 1 << 32:
            return None
        total = np.full(256, term.constant)
        for atom, factor in term.parts:
            if atom not in self._values:
                self._values[atom] = None
                self._values[atom] = self._atom(atom)
            if (values := self._values[atom]) is None or abs(factor) >= 1 << 32:
                return None
            total += values * factor
        return total

    def _atom(self, atom: Atom) -> Numbers | None:
        code = atom.frame.code
        if atom.origin in (Origin.MEMORY, Origin.WRITTEN):
            return None if atom.function else _BYTES if atom.inputs[0] == self._address else self._looked_up(atom)
        if atom.origin is Origin.CHOICE:
            return self._chosen(atom)
        inputs = [self._term(each) for each in (atom.test[1:] if atom.test else atom.inputs)]
        if not (given := [each for each in inputs if each is not None]) or len(given) < len(inputs):
            return None
        if atom.test:
            is_unsigned = Predicate.UGT <= atom.test.predicate <= Predicate.ULE
            left, right = (each & 0xFFFFFFFF if is_unsigned else each for each in given)
            return _COMPARISONS[atom.test.predicate](left, right).astype(np.int64)
        if atom.function in _CLASSES:
            return _among(given[0], _CLASSES[atom.function])
        if code.op[atom.row] == Op.BINARY and code.detail[atom.row] in _BITWISE:
            return _BITWISE[code.detail[atom.row]](*given)
        if code.op[atom.row] == Op.CAST:
            return given[0] % (1 << 8 * min(code.size[atom.row], 4))
        if code.op[atom.row] == Op.CALL and code.library_name(atom.row) == "tolower":
            return given[0] + 32 * _among(given[0], string.ascii_uppercase)
        return None

    def _looked_up(self, entry: Atom) -> Numbers | None:
        """In a constant table of the program, or in glibc's table of classes."""
        code, size = entry.frame.code, entry.frame.code.size[entry.row]
        if (table := entry.inputs[0].pointer) is None or (offsets := self._term(entry.inputs[0] - table.term)) is None:
            return None
        if size == 1 and (text := code.code.texts.get(table.row)):
            return np.frombuffer(text, np.uint8).take(offsets, mode="clip").astype(np.int64)
        if table.inputs and (holder := table.inputs[0].atom) and holder.function == "ctype_b_loc":
            classes = [_among(offsets // size, each) << (bit + 8) % 16 for bit, each in enumerate(_CLASSES.values())]
            return np.asarray(np.sum(classes, axis=0), np.int64)
        return None

    def _chosen(self, atom: Atom) -> Numbers | None:
        if atom.is_in_loop_head:
            return None
        found, is_set = np.zeros(256, np.int64), ~self._every
        for case in atom.cases:
            if (values := self._term(case.value)) is None:
                return None
            if case.test is None:
                is_taken = self.takes(atom.frame, case.predecessor, atom.block)
            else:
                is_taken = self._every if (truth := self._term(case.test)) is None else truth != 0
            if (is_taken & is_set & (found != values)).any():
                return None
            found, is_set = np.where(is_taken, values, found), is_set | is_taken
        return found
