"""`Print`, `Assert` and checks of bounds, as records in a log that the host reads after the launch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from headrace.ir import nodes, walk
from headrace.ir.additions import FAILURE_SLOTS, FAILURES, FIRST_FAILED, HEADER_WORDS, PRINTED, Report, record_words
from headrace.ir.codes import Code
from headrace.ir.lowering.building import (
    apply,
    in_each_function,
    pass_everywhere,
    replace_statements,
    when,
    with_parameters,
    word,
)
from headrace.ir.nodes import Expression, Function, IdKind, Program, Statement
from headrace.ir.operators import AtomicOperator, BinaryOperator, UnaryOperator
from headrace.ir.types import Access, Buffer, Location, Scalar

_LOG = nodes.Declaration("<log>", Buffer(Scalar.U32, Access.OUT))
_WIDTH = nodes.Declaration("<record words>", Scalar.U32)
_SLOT = nodes.Variable("<slot>")
_UNUSED = "<unused>"
_INVOCATION = nodes.Id(IdKind.GLOBAL)
_VERBS = {nodes.Load: "loads", nodes.Store: "stores", nodes.Atomic: "updates"}


def lower_reports(program: Program, *, checks_bounds: bool) -> tuple[Program, tuple[Report, ...]]:
    statements = (each for function in (program.entry, *program.functions) for each in walk.statements(function.body))
    if not checks_bounds and not any(isinstance(each, nodes.Print | nodes.Assert) for each in statements):
        return program, ()
    reports: list[Report] = []

    def lower(function: Function) -> Function:
        lowered = replace_statements(function, partial(_Reporter(function, reports).lower, checks_bounds=checks_bounds))
        return replace(
            lowered, locals=(*lowered.locals, *(nodes.Declaration(name, Scalar.U32) for name in (_SLOT.name, _UNUSED)))
        )

    lowered = in_each_function(program, lower)
    if not reports:
        return program, ()
    lowered = pass_everywhere(lowered, [_LOG, _WIDTH])
    entry = with_parameters(lowered.entry, [_LOG])
    body = nodes.Assign(_WIDTH.name, word(record_words(reports))), *entry.body
    return replace(lowered, entry=replace(entry, body=body, locals=(*entry.locals, _WIDTH))), tuple(reports)


class _Reporter:
    def __init__(self, function: Function, reports: list[Report]) -> None:
        self._scope, self._reports = function.scope(), reports

    def lower(self, statement: Statement, *, checks_bounds: bool) -> list[Statement]:
        checks = list(self._checks(statement)) if checks_bounds else []
        match statement:
            case nodes.Print():
                number = self._add(None, statement.location, statement.texts, statement.values)
                # Slots past the end of the log are dropped, and must stay few enough not to wrap around into it.
                slot = apply(apply(_SLOT, "min", apply(nodes.Length(_LOG.name), "//", _width())), "+", FAILURE_SLOTS)
                return [*checks, _count(PRINTED), *self._record(slot, number, statement.values)]
            case nodes.Assert():
                number = self._add(Code.FAILED_ASSERTION, statement.location, statement.texts, statement.values)
                return [*checks, self._fail_unless(statement.condition, number, statement.values)]
        return [*checks, statement]

    def _add(self, code: Code | None, location: Location, texts: Sequence[str], values: Sequence[Expression]) -> int:
        self._reports.append(
            Report(code, location, tuple(texts), tuple(walk.type_of(each, self._scope) for each in values))
        )
        return len(self._reports) - 1

    def _fail_unless(self, condition: Expression, number: int, values: Sequence[Expression]) -> Statement:
        """A failure is recorded only if no invocation up to this one has failed, so that few slots serve."""
        rank = nodes.Unary(UnaryOperator.INVERT, _INVOCATION)
        claim = nodes.Atomic(_SLOT.name, AtomicOperator.MAX, _LOG.name, word(FIRST_FAILED), (rank,))
        record = self._record(apply(_SLOT, "%", FAILURE_SLOTS), number, values)
        return when(_negated(condition), claim, when(apply(_SLOT, "<", rank), _count(FAILURES), *record))

    def _record(self, slot: Expression, number: int, values: Sequence[Expression]) -> Iterator[Statement]:
        yield nodes.Assign(_SLOT.name, apply(apply(slot, "*", _width()), "+", HEADER_WORDS))
        words = [_INVOCATION, word(number), *(each for value in values for each in self._words(value))]
        for offset, value in enumerate(words):
            # Failures may share a slot, and only atomics may race.
            yield nodes.Atomic(_UNUSED, AtomicOperator.EXCHANGE, _LOG.name, apply(_SLOT, "+", offset), (value,))

    def _words(self, value: Expression) -> list[Expression]:
        kind = walk.type_of(value, self._scope)
        bits = nodes.Bitcast(kind.unsigned, value) if kind.is_float else value
        halves = [bits, apply(bits, ">>", 32)] if kind.bits == 64 else [bits]
        return [nodes.Cast(Scalar.U32, half) for half in halves]

    def _checks(self, statement: Statement) -> Iterator[Statement]:
        """For the accesses that the statement itself makes."""
        operands = walk.operands(statement)
        if isinstance(statement, nodes.If):
            # A condition is evaluated only if those before it are false.
            for position, condition in enumerate(operands):
                if checks := list(self._loads(condition)):
                    earlier = tuple(nodes.Branch(each, ()) for each in operands[:position])
                    yield from [nodes.If(earlier, tuple(checks))] if earlier else checks
        elif isinstance(statement, nodes.Assert):
            yield from self._loads(statement.condition)
            yield from self._loads_when(_negated(statement.condition), *statement.values)
        else:
            for operand in operands:
                yield from self._loads(operand)
        if isinstance(statement, nodes.Store | nodes.Atomic):
            yield self._check(statement)
        if isinstance(statement, nodes.For) and walk.type_of(start := statement.start, self._scope) is Scalar.U32:
            signed = nodes.Cast(Scalar.I32, start)
            texts = "starts a range at ", ", which as a u32 wraps around, so that the loop is skipped"
            is_sound = apply(
                apply(start, "<=", statement.stop), "|", apply(signed, ">=", nodes.Constant(Scalar.I32, 0))
            )
            yield self._fail_unless(
                is_sound, self._add(Code.WRAPPED_RANGE, statement.location, texts, [signed]), [signed]
            )

    def _loads(self, node: Expression) -> Iterator[Statement]:
        match node:
            case nodes.Select():
                yield from self._loads(node.condition)
                yield from self._loads_when(node.condition, node.if_true)
                yield from self._loads_when(_negated(node.condition), node.if_false)
            case nodes.Binary(BinaryOperator.AND | BinaryOperator.OR):
                yield from self._loads(node.left)
                yield from self._loads_when(
                    node.left if node.operator is BinaryOperator.AND else _negated(node.left), node.right
                )
            case _:
                for operand in walk.operands(node):
                    yield from self._loads(operand)
                if isinstance(node, nodes.Load):
                    yield self._check(node)

    def _loads_when(self, condition: Expression, *roots: Expression) -> Iterator[Statement]:
        if checks := [check for root in roots for check in self._loads(root)]:
            yield when(condition, *checks)

    def _check(self, access: nodes.Load | nodes.Store | nodes.Atomic) -> Statement:
        name, index = access.buffer, access.index
        indices: Sequence[Expression] = [index]
        extents: list[Expression] = [nodes.Length(name)]
        between, end = "]`, which has ", " element(s)"
        if isinstance(index, nodes.Position) and index.buffer == name:
            indices, extents = index.indices, [nodes.Extent(name, axis) for axis in range(len(index.indices))]
            between, end = "]`, whose shape is (", ")"
        commas = [", "] * (len(indices) - 1)
        texts = f"{_VERBS[type(access)]} `{name}[", *commas, between, *commas, end
        inside = [
            apply(nodes.Cast(Scalar.U32, each), "<", extent) for each, extent in zip(indices, extents, strict=True)
        ]
        number = self._add(Code.OUT_OF_BOUNDS, access.location, texts, [*indices, *extents])
        return self._fail_unless(
            reduce(lambda left, right: apply(left, "&", right), inside), number, [*indices, *extents]
        )


def _width() -> Expression:
    return nodes.Variable(_WIDTH.name)


def _count(counter: int) -> Statement:
    return nodes.Atomic(_SLOT.name, AtomicOperator.ADD, _LOG.name, word(counter), (word(1),))


def _negated(condition: Expression) -> Expression:
    return nodes.Unary(UnaryOperator.NOT, condition)
