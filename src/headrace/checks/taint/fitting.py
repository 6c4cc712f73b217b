"""Decides whether one copy fits its buffer, for one chain of callers.

A buffer of constant size must be shown to be large enough. A block whose size is computed is believed to be, unless its
size is short of the copy or has nothing to do with it. Of a buffer that cannot be traced, nothing is said.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from headrace.checks.taint.copies import Copy, Extent, extent_of
from headrace.checks.taint.relations.analysis import Relations
from headrace.checks.taint.relations.arithmetic import mark_signed
from headrace.checks.taint.relations.budget import OutOfStepsError
from headrace.checks.taint.relations.knowledge import NOTHING, Known, all_of
from headrace.checks.taint.relations.libc import WOULD_BE_LENGTHS
from headrace.checks.taint.relations.proofs import Prover, possible_cases
from headrace.checks.taint.relations.terms import ZERO, Atom, Origin, Term, ingredients, starts
from headrace.llvm.code import Kind
from headrace.ops.arrays import NONE

ANY_LIMIT, NO_LIMIT_HELPS = 0, 1
"""As the room of a copy: any limit on the way from the input makes it fit, or none does."""
_IN_MEMORY = Origin.MEMORY, Origin.WRITTEN
_FROM_CALLER = Origin.MEMORY, Origin.PARAMETER
_LONG = 1 << 30
_MOST_BUFFERS = 8
_STEPS_TO_START = 4


class Verdict(NamedTuple):
    room: int | None = None
    """If the copy may overflow, the limit that its length would have to keep."""
    depends_on_caller: bool = False
    length: Term | None = None
    """The length that was not shown to keep that limit."""
    needs_proof: bool = False
    """Whether the buffer's size is a constant, so that only a proof clears the copy."""


FITS = Verdict()


class Fitting:
    def __init__(self, relations: Relations, copy: Copy, chain: tuple[int, ...]) -> None:
        self._relations, self._copy, self._chain = relations, copy, chain
        self._frame = relations.frames.through(chain, copy.call)
        self._unproved = FITS
        """The verdict if the steps run out."""

    @cached_property
    def _prover(self) -> Prover:
        return self._relations.prover((*self._chain, self._copy.call))

    @cached_property
    def _known(self) -> Known:
        return self._prover.conditions.before(self._frame, self._copy.call)

    @property
    def _known_in_frame(self) -> Known:
        return self._prover.conditions.in_frame(self._frame, self._copy.call)

    def verdict(self) -> Verdict:
        depends_on_caller = False
        try:
            self._frame.shared.budget.spend(_STEPS_TO_START)
            for address, start, taken in self._buffers(self._frame.value(self._copy.target), NOTHING, 0):
                verdict = self._in_buffer(address, start, taken)
                if verdict.room is not None:
                    return verdict
                depends_on_caller |= verdict.depends_on_caller
        except OutOfStepsError:
            return self._unproved
        return Verdict(None, depends_on_caller)

    def _buffers(self, address: Term, taken: Known, depth: int) -> Iterator[tuple[Term, Atom, Known]]:
        """Each object that the address may lie in, with what holds if it does."""
        if len(found := starts(address)) == 1:
            yield address, found[0], taken
        elif not any(each.size or self._relations.sizes_held(each) for each in found):
            yield from ((address, each, taken) for each in found if each.origin is Origin.PARAMETER)
        elif (chosen := address.pointer) and len(found) <= _MOST_BUFFERS > depth and not chosen.is_in_loop_head:
            known = all_of([self._known, taken])
            for case in possible_cases(chosen, known):
                if (more := self._prover.conditions.of_case(chosen, case)) is not None:
                    yield from self._buffers(address.replaced(chosen, case.value), all_of([taken, more]), depth + 1)

    def _in_buffer(self, address: Term, start: Atom, taken: Known) -> Verdict:
        relations, size = self._relations, start.size
        held = [] if size else relations.sizes_held(start)
        if held and not any(each.parts for each in held):
            size = Term(constant=max(each.constant for each in held))
        is_outer = start.origin in _FROM_CALLER
        if size is None and not held and start.origin is not Origin.PARAMETER:
            if (largest := relations.largest_object(self._copy.target)) is None:
                return Verdict(None, is_outer and bool(relations.stores_that_give(start)))
            size = Term(constant=largest)
        if size is None and not held and relations.code.callers(start.frame.function):
            return Verdict(None, True)

        if size and not size.parts and address == start.term and not self._copy.entry.size:
            self._unproved = Verdict(size.constant, needs_proof=True)
        extent = extent_of(self._copy, self._frame)
        offset = address - start.term + extent.kept
        counts = [each for each in (extent.limit, extent.text) if each is not None]
        if size is not None and not offset.parts and any(offset + each == size for each in counts):
            return FITS
        # If the count is input, the sink for numbers reports it. Any other has to be wrong for certain.
        if self._copy.entry.size and not (size and self._proves(size + 1 - offset - counts[0], taken)):
            return Verdict(None, any(atom.origin is Origin.PARAMETER for atom in (*counts[0].atoms(), *offset.atoms())))
        is_computed = size is not None and size.parts and not self._copy.entry.size
        if size and is_computed and not self._is_short(counts[0], offset, size, NOTHING) and not _may_be_cut(counts[0]):
            return Verdict(None, any(atom.origin is Origin.PARAMETER for atom in (counts[0] - size).atoms()))
        self._frame.shared.budget.extend()
        # Often a caller only supplies the sizes, and its own branches need not be read.
        if self._chain and size and self._fits(extent, offset, size, all_of([self._known_in_frame, taken])):
            return FITS
        known = all_of([self._known, taken])
        if size is not None and self._fits(extent, offset, size, known):
            return FITS
        used = [atom for each in (offset, *counts, size or ZERO) for atom in ingredients(each)]
        is_outer |= any(atom.origin in _FROM_CALLER for atom in used)
        if self._copy.entry.size:
            return Verdict(ANY_LIMIT, is_outer)
        if size is None:
            return Verdict(
                None if _is_tested(counts[0], start, known) or _shares_source(counts[0], held) else ANY_LIMIT, is_outer
            )
        if size.parts:
            return Verdict(NO_LIMIT_HELPS if self._is_short(counts[0], offset, size, known) else None, is_outer)
        # A limit on the way from the input counts only for what was out of sight here.
        is_in_sight = not (is_outer or self._prover.has_given_up) and not any(map(_is_hidden, used))
        room = NO_LIMIT_HELPS if is_in_sight or offset.parts else max(size.constant - offset.constant, NO_LIMIT_HELPS)
        return Verdict(room, is_outer, counts[0], needs_proof=True)

    def _proves(self, term: Term, known: Known) -> bool:
        return self._prover.at_most_zero(term, known)

    def _fits(self, extent: Extent, offset: Term, size: Term, known: Known) -> bool:
        if (limit := extent.limit) is not None and self._proves(offset + limit - size, known):
            return bool(self._copy.entry.size) or not self._may_be_negative(limit, offset, size, known)
        if extent.text is None:
            return False
        excess = offset + extent.text - size
        return self._proves(excess, known) or self._proves(self._without_bystanders(excess, extent, known), known)

    def _without_bystanders(self, excess: Term, extent: Extent, known: Known) -> Term:
        """Other strings than the suspect count only as far as their length is known."""
        copy, own = self._copy, ZERO
        if copy.suspect not in (NONE, copy.target):
            own = self._frame.contents.length(copy.suspect, copy.call)
        others = [each for each in excess.atoms(1) if each.function == "strlen" and each not in own.atoms()]
        for atom in (each for each in others if each.origin in _IN_MEMORY):
            if atom.inputs[0] == extent.address or not self._proves(atom.term - _LONG, known):
                excess = excess.replaced(atom, ZERO)
        return excess

    def _may_be_negative(self, length: Term, offset: Term, size: Term, known: Known) -> bool:
        """A negative length becomes a huge one. Positions in a buffer or a string are believed to be in order."""
        if _may_be_cut(length):
            mark_signed(length)
            return not self._proves(-length, known)
        if size.parts or any(atom.is_pointer or atom.function == "strlen" for atom in length.atoms()):
            return False
        if (subtracted := set(length.atoms(-1))) and subtracted <= set(offset.atoms()):
            return False
        return not self._proves(-length, known)

    def _is_short(self, count: Term, offset: Term, size: Term, known: Known) -> bool:
        """Whether a computed size leaves out a part of the copy."""
        excess = offset + count - size
        if excess.most <= 0:
            return _may_be_cut(count) and any(count.atoms(-1))
        left_out = [atom for atom in excess.atoms(1) if atom in count.atoms()]
        if not any(excess.atoms(-1)):
            return bool(left_out) or not excess.parts
        sized_by = ingredients(size)
        if any(map(self._is_measured, sized_by)):
            return False
        names = set(map(_name, sized_by))
        compared = [set(map(_name, ingredients(fact))) for fact in known.facts]
        names = names.union(*(each for each in compared if not names.isdisjoint(each)))
        return any(names.isdisjoint(map(_name, _with_bounds(atom))) for atom in left_out)

    def _is_measured(self, atom: Atom) -> bool:
        """Whether code that is out of sight may have computed it from what is copied."""
        code = self._relations.code
        if atom.function in WOULD_BE_LENGTHS:
            return bool(self._copy.entry.format or self._copy.entry.inputs[-1].is_behind)
        if atom.origin is Origin.RETURNED:
            return any(code.kind[each] == Kind.POINTER for each in code.operands[atom.row][1:])
        return self._relations.is_assigned(atom)


def _is_hidden(atom: Atom) -> bool:
    """Whether code that was not looked into may have limited it. A byte is taken to be raw input."""
    is_byte = atom.reader is not None and atom.frame.code.size[atom.row] == 1
    return atom.origin in (Origin.WRITTEN, Origin.RETURNED) and not is_byte


def _may_be_cut(length: Term) -> bool:
    """Whether it rests on the length of a text that may not have been written in full."""
    return any(atom.function in WOULD_BE_LENGTHS for atom in ingredients(length))


def _with_bounds(atom: Atom) -> list[Atom]:
    """Its ingredients, and those of what they are limited by."""
    own = ingredients(atom.term)
    return [*own, *(other for each in own for fact in each.facts for other in ingredients(fact))]


def _name(atom: Atom) -> Hashable:
    """Equal for the same place in memory at any time, and for the same member of the elements that loops visit."""
    if atom.origin not in _IN_MEMORY:
        return atom
    pending = list(atom.inputs[0].atoms())
    while pending:
        if (step := pending.pop()).is_in_loop_head:
            return atom.function or atom.frame.code.field[atom.frame.code.operands[atom.row][0]]
        pending += [each for term in step.inputs for each in term.atoms()]
    return atom.inputs[0]


def _shares_source(count: Term, sizes: list[Term]) -> bool:
    """Whether a member or a global variable that the count is loaded from also gave one of these sizes."""

    def holders(term: Term) -> set[int]:
        loads = [(atom.frame.code, atom.frame.code.operands[atom.row][0]) for atom in ingredients(term) if atom.reader]
        return {address if code.field[address] == NONE else ~code.field[address] for code, address in loads}

    return any(holders(count) & holders(size) for size in sizes)


def _is_tested(count: Term, buffer: Atom, known: Known) -> bool:
    """For a block whose size is out of sight: whether the length was limited at all, or is kept beside the block."""
    holder = buffer.inputs[0].pointer if buffer.inputs else None
    tested = {atom for fact in known.facts for part in fact.atoms(1) for atom in ingredients(part.term)}
    for atom in (each for part in count.atoms(1) for each in _with_bounds(part)):
        is_beside = atom.origin in _IN_MEMORY and holder is not None and atom.inputs[0].pointer is holder
        if is_beside or atom in tested or (atom.origin is Origin.PARAMETER and buffer.origin is Origin.PARAMETER):
            return True
    return not count.parts
