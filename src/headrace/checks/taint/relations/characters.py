"""The tests that say which characters a string holds: an allow list, a search, or a loop that rejects the others."""

from collections.abc import Iterable, Sequence
from functools import cache

from headrace.checks.taint.relations.byte_tests import EVERY_BYTE, Flag, surviving_bytes
from headrace.checks.taint.relations.knowledge import NOTHING, Known
from headrace.checks.taint.relations.libc import literal
from headrace.checks.taint.relations.terms import ZERO, Atom, Origin, Term, Test
from headrace.llvm.code import Op
from headrace.llvm.opcodes import Predicate

TWO_DOTS = 1 << 256
"""As a character of a string: it may hold `..`."""
ANY_TEXT = EVERY_BYTE | TWO_DOTS
CONSTANT_TEXT = 0
"""The string equals one of the program's own, so it holds no input at all."""
COMPARISONS = "strcmp", "strcasecmp"


def bits(characters: Iterable[str]) -> int:
    return sum(1 << ord(each) for each in set(characters))


def _only(characters: int) -> int:
    """The terminator keeps the result apart from `CONSTANT_TEXT`."""
    return characters & EVERY_BYTE | 1 | (TWO_DOTS if characters & bits(".") else 0)


class Characters:
    def __init__(self, is_constant_text: Sequence[int]) -> None:
        """`is_constant_text` says, for each argument of a comparison, whether it leads only to constants."""
        self._is_constant_text, self._surviving = is_constant_text, cache(surviving_bytes)

    def assuming(self, test: Test, flag: Flag | None = None) -> Known:
        """A `flag` must have come unchanged through the loop that the test ends."""
        predicate, left, right = test
        if predicate == Predicate.EQ and right == ZERO and (found := self._if_zero(left, flag)):
            return found
        if predicate == Predicate.NE:
            return NOTHING
        # `strlen(text) <= at`, where a search or a loop has come as far as `at`.
        difference = left - right
        for excess in (difference, -difference) if predicate == Predicate.EQ else (difference,):
            for length in excess.atoms(1):
                if length.function == "strlen" and (
                    allowed := self._up_to(length.inputs[0], length.term - excess, flag)
                ):
                    return Known(characters={length.term: allowed})
        return NOTHING

    def _if_zero(self, term: Term, flag: Flag | None) -> Known:
        if not term.parts:
            return NOTHING
        atom = next((each for each in reversed(list(term.atoms())) if each.function), term.parts[-1][0])
        frame, code = atom.frame, atom.frame.code
        if code.op[atom.row] == Op.CAST and atom.is_signed and atom.inputs and term == atom.term:
            return self._if_zero(atom.inputs[0], flag)
        if atom.origin in (Origin.MEMORY, Origin.WRITTEN) and not atom.function:
            return self._if_terminator(atom, flag) if term == atom.term and code.size[atom.row] == 1 else NOTHING
        if not atom.function or atom.function == "strlen" or len(atom.inputs) != 2:
            return NOTHING
        arguments, sought = code.arguments(atom.row), literal(atom.inputs[1])
        if atom.function in COMPARISONS:
            tested = [one for one, other in (arguments, arguments[::-1]) if self._is_constant_text[other]]
            return self._holding(atom, tested[0], CONSTANT_TEXT) if tested else NOTHING
        if atom.function in ("strchr", "strrchr") and not atom.inputs[1].parts:
            sought = chr(atom.inputs[1].constant & 255)
        elif atom.function == "strstr" and sought in ("..", "../"):
            return self._holding(atom, arguments[0], EVERY_BYTE)
        elif sought is None or not (atom.function == "strpbrk" or (atom.function == "strstr" and len(sought) == 1)):
            return NOTHING
        return self._holding(atom, arguments[0], _only(~bits(sought))) if term == frame.value(atom.row) else NOTHING

    def _if_terminator(self, byte: Atom, flag: Flag | None) -> Known:
        """`text[at] == 0`, where a search or a loop has come as far as `at`."""
        code, address = byte.frame.code, byte.inputs[0]
        for atom in address.atoms():
            start = address - atom.term
            if atom.is_pointer and (entering := _entering(atom)) is not None:
                start += entering
            if start.pointer and (allowed := self._up_to(start, address - start, flag)):
                return self._holding(byte, code.operands[byte.row][0], allowed, start)
        return NOTHING

    def _holding(self, at: Atom, pointer: int, characters: int, address: Term | None = None) -> Known:
        length = (at.reader or at.frame).contents.length(pointer, at.row, address)
        return Known(characters={length: characters}) if length.parts else NOTHING

    def _up_to(self, start: Term, count: Term, flag: Flag | None) -> int:
        """The characters that may be among the first `count` of a string, or 0 if nothing is known."""
        span = None if count.constant else count.atom
        if span and span.function in ("strspn", "strcspn") and (listed := literal(span.inputs[1])) is not None:
            return _only(bits(listed) if span.function == "strspn" else ~bits(listed)) * (span.inputs[0] == start)
        for cursor in count.atoms(1):
            if (entering := _entering(cursor)) is not None and count.replaced(cursor, entering) == ZERO:
                surviving = self._surviving(cursor, start + count, flag)
                return 0 if surviving | 1 == EVERY_BYTE else _only(surviving)
        return 0


def _entering(cursor: Atom) -> Term | None:
    """The first value of what a loop advances by one in each round."""
    if not cursor.is_in_loop_head:
        return None
    others = [case.value for case in cursor.cases if case.value != cursor.term + 1]
    return others[0] if len(others) == 1 and cursor not in others[0].atoms() else None
