"""Reads the branches on the way to an instruction, through flags and through the helpers that compute them."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import takewhile

from headrace.checks.taint.relations.budget import OutOfStepsError
from headrace.checks.taint.relations.byte_tests import Flag
from headrace.checks.taint.relations.characters import COMPARISONS, Characters
from headrace.checks.taint.relations.frames import Frame
from headrace.checks.taint.relations.knowledge import NOTHING, Known, all_of, any_of, at_most_zero
from headrace.checks.taint.relations.terms import ZERO, Atom, Case, Origin, Term, Test, ingredients, starts
from headrace.llvm.code import Kind
from headrace.llvm.opcodes import Predicate as P
from headrace.ops.arrays import NONE

_OPPOSITE = {P.EQ: P.NE, P.ULT: P.UGE, P.ULE: P.UGT, P.SLT: P.SGE, P.SLE: P.SGT}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}
_MIRRORED = {P.UGT: P.ULT, P.UGE: P.ULE, P.SGT: P.SLT, P.SGE: P.SLE}
_MOST_WAYS = 24
"""Where more paths than this meet, as after a `switch`, they are taken to have nothing in common."""
_MOST_CHOICES = 6
"""One test is followed through at most this many choices."""


class Conditions:
    def __init__(self, matters: Callable[[int], bool], characters: Characters | None = None) -> None:
        """Only the conditions and calls that `matters` accepts are read: about strings if given `characters`."""
        self._matters, self._characters, self._choices = matters, characters, 0
        self._on_entering, self._within = cache(self._find_on_entering), cache(self._find_within)
        self._on_edge: dict[tuple[Frame, int, int], Known | None] = {}
        self._open: list[Atom] = []
        """The choices that are being looked through."""

    def before(self, frame: Frame, row: int) -> Known:
        """With what the callers knew at their calls."""
        own = self.in_frame(frame, row)
        return all_of([own, self.before(frame.caller, frame.call)]) if frame.caller else own

    def of_case(self, atom: Atom, case: Case) -> Known | None:
        """What holds if the atom takes this value."""
        if case.test is not None:
            self._choices *= bool(self._open)
            return self.assuming(Test(P.NE, case.test, ZERO))
        if (edge := self._edge(atom.frame, case.predecessor, atom.block)) is None:
            return None
        way = Known(ways={(atom.frame, atom.block): frozenset([case.predecessor])})
        # Only in a helper is it news what held before the paths parted.
        known_above = NONE if atom.frame.helpers_deep else atom.frame.code.dominator[atom.block]
        return all_of([way, edge, *self._since(atom.frame, case.predecessor, known_above)])

    def in_frame(self, frame: Frame, row: int) -> Known:
        code, block = frame.code, frame.code.block[row]
        own = [self._on_entering(frame, block), *self._survived(frame, block, row)]
        return all_of(
            own if code.dominator[block] in (block, NONE) else [*own, self._within(frame, code.dominator[block])]
        )

    def _find_within(self, frame: Frame, block: int) -> Known:
        """What holds at the end of a block."""
        return all_of(self._since(frame, block, NONE))

    def _since(self, frame: Frame, block: int, dominator: int) -> Iterator[Known]:
        """What is learnt between the end of a dominator and the end of the block."""
        for each in takewhile(dominator.__ne__, frame.code.dominators(block)):
            yield self._on_entering(frame, each)
            yield from self._survived(frame, each, NONE)

    def _survived(self, frame: Frame, block: int, end: int) -> Iterator[Known]:
        """What holds since the helpers that end the program on bad input, or replace bad characters, have returned."""
        code = frame.code
        for call in code.calls_in[block]:
            if call >= end or (callee := code.callee(call)) == NONE:
                continue
            may_clean = self._characters is not None and code.kind[call] == Kind.VOID
            if (code.may_stop[callee] or may_clean) and self._matters(call) and (helper := frame.helper(call)):
                yield self._within(helper, code.block[helper.exit])

    def _find_on_entering(self, frame: Frame, block: int) -> Known:
        code = frame.code
        # What held on entering a loop still holds, since atoms never change.
        sources = [each for each in code.predecessors(block) if not code.dominates(block, each)]
        if len(sources) > _MOST_WAYS:
            return NOTHING
        if len(sources) == 1 and sources[0] == code.dominator[block]:
            return self._edge(frame, sources[0], block) or NOTHING

        def by(source: int) -> Known | None:
            edge = self._edge(frame, source, block)
            return None if edge is None else all_of([edge, *self._since(frame, source, code.dominator[block])])

        with frame.shared.budget:
            return any_of(map(by, sources)) or NOTHING

    def _edge(self, frame: Frame, source: int, target: int) -> Known | None:
        code = frame.code
        if code.if_true[source] == NONE or not self._matters(code.operands[code.last[source]][0]):
            return NOTHING
        if (key := (frame, source, target)) not in self._on_edge:
            # A flag that is set in a loop may lead back to the branch that tests it.
            self._on_edge[key], outer = NOTHING, (self._open, self._choices)
            self._open, self._choices = [], 0
            try:
                with frame.shared.budget:
                    predicate = P.NE if code.if_true[source] == target else P.EQ
                    self._on_edge[key] = self.assuming(Test(predicate, frame.condition(source), ZERO))
            except OutOfStepsError:
                del self._on_edge[key]
                raise
            finally:
                self._open, self._choices = outer
        return self._on_edge[key]

    def assuming(self, test: Test) -> Known | None:
        _, left, right = test = _normal(test)
        difference = left - right
        if not difference.parts:
            return NOTHING if _holds(test) else None
        variable, other = (left, right) if left.parts else (right, left)
        atom = None if other.parts else variable.atom
        if atom and atom.test:
            outcomes = [truth for truth in (0, 1) if _holds(_with(test, atom, Term(constant=truth)))]
            if len(outcomes) != 1:
                return NOTHING if outcomes else None
            return self.assuming(atom.test if outcomes[0] else _negated(atom.test))
        chosen = self._through_cases(test, atom) if atom and atom.origin is Origin.CHOICE else NOTHING
        if chosen is None:
            return None
        if self._characters:
            return all_of([chosen, self._characters.assuming(test)])
        return all_of([chosen, _on_numbers(test), _before_terminator(test), _on_equal_strings(test)])

    def _through_cases(self, test: Test, atom: Atom) -> Known | None:
        """A test of a flag, or of what a helper returned, tells which way it got its value."""
        if atom in self._open:
            return None
        self._choices += 1
        if self._choices > _MOST_CHOICES or len(atom.cases) > _MOST_WAYS:
            return NOTHING
        if not _is_flag(atom, 2):
            return NOTHING
        is_in_loop = atom.is_in_loop_head
        if is_in_loop and any(case.value.parts and not _is_kept(case.value, atom) for case in atom.cases):
            return NOTHING

        def by(case: Case) -> Known | None:
            atom.frame.shared.budget.spend(2)
            if (tested := self.assuming(_with(test, atom, case.value))) is None:
                return None
            return None if (taken := self.of_case(atom, case)) is None else all_of([tested, taken])

        self._open.append(atom)
        try:
            found = any_of(map(by, atom.cases))
        finally:
            self._open.pop()
        if not is_in_loop or found is None:
            return found
        # A flag may have been set in an earlier round of its loop, when the numbers were others.
        return all_of([Known(characters=found.characters), self._if_never_cleared(test, atom)])

    def _if_never_cleared(self, test: Test, flag: Atom) -> Known:
        """For `for (...) if (bad) ok = 0;`, which goes on to the end of the string either way."""
        code, head = flag.frame.code, flag.block
        after = [each for each in code.successors[head] if code.loop[each] != head]
        assigned = {case.value for each in ingredients(flag.term) for case in each.cases if not case.value.parts}
        passing = [each for each in assigned if _holds(_with(test, flag, each))]
        if not self._characters or len(after) != 1 or code.if_true[head] == NONE or len(passing) != 1:
            return NOTHING
        ending = flag.frame.condition(head).atom
        if code.predecessors(after[0]) != [head] or not (ending and ending.test):
            return NOTHING
        ends = ending.test if code.if_true[head] == after[0] else _negated(ending.test)
        return self._characters.assuming(_normal(ends), Flag(flag, passing[0].constant))


def _normal(test: Test) -> Test:
    """With the lesser side on the left."""
    return Test(_MIRRORED[P(test.predicate)], test.right, test.left) if test.predicate in _MIRRORED else test


def _negated(test: Test) -> Test:
    return test._replace(predicate=_OPPOSITE[P(test.predicate)])


def _is_flag(atom: Atom, depth: int) -> bool:
    """Whether a constant or the outcome of a test is among its values."""
    if atom.test or not depth:
        return bool(atom.test)
    return any(
        not each.value.parts or (each.value.atom and _is_flag(each.value.atom, depth - 1)) for each in atom.cases
    )


def _is_kept(value: Term, flag: Atom) -> bool:
    """Whether a round of a loop only chooses between values, and so counts nothing."""
    return value == flag.term or (value.atom is not None and not value.constant and value.atom.origin is Origin.CHOICE)


def _with(test: Test, atom: Atom, value: Term) -> Test:
    return Test(test.predicate, test.left.replaced(atom, value), test.right.replaced(atom, value))


def _holds(test: Test) -> bool:
    """For sides that differ by a constant."""
    predicate, left, right = test.predicate, test.left.constant, test.right.constant
    if predicate in (P.ULT, P.ULE) and not test.left.parts:
        left, right = left % (1 << 64), right % (1 << 64)
    if predicate in (P.EQ, P.NE):
        return (left == right) == (predicate == P.EQ)
    return left < right + (predicate in (P.ULE, P.SLE))


def _on_numbers(test: Test) -> Known:
    predicate, left, right = test
    difference = left - right
    if sum(factor for atom, factor in difference.parts if atom.is_pointer):
        return NOTHING
    if predicate == P.EQ:
        return at_most_zero(difference, -difference)
    if predicate == P.NE:
        # Only a value at the end of its range is ruled out.
        return at_most_zero(*(each + 1 for each in (difference, -difference) if each.most == 0))
    if predicate in (P.SLT, P.SLE):
        return at_most_zero(difference + (predicate == P.SLT))
    if any(not side.parts and side.constant < 0 for side in (left, right)):
        return NOTHING
    if not left.parts and any(atom.is_signed and atom.low is None for atom in right.atoms()):
        # A negative number is large too.
        return NOTHING
    return at_most_zero(difference + (predicate == P.ULT), *([] if left.pointer else [-left]))


def _on_equal_strings(test: Test) -> Known:
    atom = test.left.atom
    if test.predicate != P.EQ or test.right != ZERO or not atom or atom.function not in COMPARISONS:
        return NOTHING
    if len(atom.inputs) != 2:
        return NOTHING
    first, second = (atom.frame.contents.length(each, atom.row) for each in atom.frame.code.arguments(atom.row))
    return at_most_zero(first - second, second - first)


def _before_terminator(test: Test) -> Known:
    """A character that is not zero lies before the end of its string."""
    predicate, left, right = test
    if right.parts or (byte := left.atom) is None or predicate != (P.EQ if right.constant else P.NE):
        return NOTHING
    code = byte.frame.code
    if not byte.reader or code.size[byte.row] != 1 or not any(atom.cases for atom in byte.inputs[0].atoms()):
        return NOTHING
    address = byte.inputs[0]
    if len(found := starts(address)) != 1:
        return NOTHING
    length = byte.reader.contents.length(code.operands[byte.row][0], byte.row, found[0].term)
    return at_most_zero(address - found[0].term + 1 - length)
