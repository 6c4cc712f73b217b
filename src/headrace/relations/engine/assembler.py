"""Turns the steps of a body into the machine's instructions.

A variable that comes from a row's mask stays in *lanes*, a base and a mask, until something needs its values one by
one. So a rule that only carries it along, or tests it against other masks, handles 32 tuples in one binding.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.relations.engine.heap import Vector
from headrace.relations.engine.machine import ALL_BITS, BASE_BITS, SIGN_BIT, Merge, Opcode, Operator
from headrace.relations.engine.tables import Index, Source, Table
from headrace.relations.rules import Arithmetic, Comparison, Constant, Term, Type, Variable

_OPERATORS = {
    "=": Operator.EQUAL,
    "!=": Operator.NOT_EQUAL,
    "<": Operator.LESS,
    "<=": Operator.AT_MOST,
    "+": Operator.ADD,
    "-": Operator.SUBTRACT,
    "*": Operator.MULTIPLY,
    "/": Operator.DIVIDE,
    "%": Operator.DIVIDE,
    "^": Operator.POWER,
    "band": Operator.AND,
    "bor": Operator.OR,
    "bxor": Operator.XOR,
    "bshl": Operator.SHIFT_LEFT,
    "bshr": Operator.SHIFT_RIGHT,
    "bshru": Operator.SHIFT_RIGHT,
    "min": Operator.MINIMUM,
    "max": Operator.MAXIMUM,
}
_ZERO, _ONE = Constant(0), Constant(1)


@dataclass(frozen=True, eq=False)
class Value:
    """One word for each binding. It is written once, and has a register in each batch that needs it."""

    constant: int | None = None


@dataclass(frozen=True)
class Operation:
    """An `Instruction`, before it has registers and addresses."""

    opcode: Opcode
    subject: Vector | Index | Operator | None = None
    detail: int = 0
    left: Value | None = None
    right: Value | None = None
    key: Sequence[Value] = ()
    result: Value = field(default_factory=Value)
    loads: dict[Value, int] = field(default_factory=dict)
    """With their positions in the rows that it gives."""


@dataclass(frozen=True, eq=False)
class Plan:
    source: Vector
    target: Table
    operations: Sequence[Operation]


class _Lanes(NamedTuple):
    base: Value
    mask: Value


class Assembler:
    """Terms come one for each column of a relation, whichever of those a table has."""

    def __init__(
        self, source: Source, terms: Sequence[Term], ignored: Container[Term], word: Callable[[int | str], int]
    ) -> None:
        self._source, self._word = source.rows, word
        self._operations: list[Operation] = []
        self._values: dict[Term, Value] = {}
        self._lanes: dict[Term, _Lanes] = {}
        positions = [at for at, column in enumerate(source.columns) if terms[column] not in ignored]
        self._load(Operation(Opcode.SCAN, source.rows), source, positions, terms)

    def is_bound(self, term: Term) -> bool:
        return isinstance(term, Constant) or term in self._values or term in self._lanes

    def is_in_lanes(self, term: Term) -> bool:
        return term in self._lanes

    def expand_all(self) -> None:
        """After this, each binding is one solution."""
        for term in list(self._lanes):
            self._value(term)

    def lookup(self, table: Table, index: Index, terms: Sequence[Term]) -> None:
        key = [self._value(terms[table.columns[position]]) for position in index.positions]
        chains = self._add(Operation(Opcode.PROBE, index, ALL_BITS, key=key))
        positions = [at for at in range(len(table.columns)) if at not in index.positions]
        self._load(Operation(Opcode.FOLLOW, index, left=chains), table.source(), positions, terms)

    def pair(self, table: Table, terms: Sequence[Term]) -> None:
        """For an atom that has nothing bound."""
        self._load(Operation(Opcode.PAIR, table.rows), table.source(), range(len(table.columns)), terms)

    def member(self, table: Table, terms: Sequence[Term], *, is_negated: bool = False) -> None:
        key, packed = self._key(table, terms)
        self._narrow(packed, self._add(Operation(Opcode.PROBE, table.set, BASE_BITS, key=key)), is_negated)

    def compare(self, comparison: Comparison) -> None:
        left, right, operator = comparison.left, comparison.right, comparison.operator
        is_equality = operator in ("=", "!=")
        if is_equality and self.is_bound(left) and (not self.is_bound(right) or self.is_in_lanes(right)):
            left, right = right, left
        if not self.is_bound(left):
            self._values[left] = self._value(right)
        elif is_equality and self.is_in_lanes(left) and left != right:
            value = self._value(right)
            self._narrow(left, self._compute(Operator.LANE, self._lanes[left].base, value), operator == "!=")
        else:
            self._filter(self._compute(_OPERATORS[operator], self._value(left), self._value(right), comparison.type))

    def compute(self, arithmetic: Arithmetic) -> None:
        operator, kind = arithmetic.operator, Type.UNSIGNED if arithmetic.operator == "bshru" else arithmetic.type
        left, right = self._value(arithmetic.left), self._value(arithmetic.right)
        if operator in ("/", "%"):
            self._filter(right)
        elif operator == "^":
            # A negative power of 0 is a division by zero too.
            is_whole = self._compute(Operator.AT_MOST, self._value(_ZERO), right, kind)
            self._filter(self._compute(Operator.OR, is_whole, left))
        result = self._compute(_OPERATORS[operator], left, right, kind)
        if operator == "%":
            result = self._compute(Operator.SUBTRACT, left, self._compute(Operator.MULTIPLY, result, right))
        self._bind(arithmetic.result, result)

    def emit(self, table: Table, terms: Sequence[Term]) -> Plan:
        if table.merge is Merge.UNION:
            key, packed = self._key(table, terms)
            self._add(Operation(Opcode.EMIT, None, BASE_BITS, self._mask(packed), key=key))
        else:
            *key, value = map(self._value, terms)
            self._add(Operation(Opcode.EMIT, None, ALL_BITS, value, key=key))
        return Plan(self._source, table, self._operations)

    def _add(self, operation: Operation) -> Value:
        self._operations.append(operation)
        return operation.result

    def _compute(self, operator: Operator, left: Value, right: Value, kind: Type = Type.UNSIGNED) -> Value:
        return self._add(Operation(Opcode.COMPUTE, operator, SIGN_BIT * (kind is Type.NUMBER), left, right))

    def _filter(self, value: Value) -> None:
        self._add(Operation(Opcode.FILTER, left=value))

    def _value(self, term: Term) -> Value:
        """Its single value. If it is in lanes, they are expanded here."""
        if isinstance(term, Constant):
            return self._values.setdefault(term, Value(self._word(term.value)))
        if lanes := self._lanes.pop(term, None):
            self._values[term] = self._add(Operation(Opcode.EXPAND, left=lanes.base, right=lanes.mask))
        return self._values[term]

    def _mask(self, term: Term) -> Value:
        if term in self._lanes:
            return self._lanes[term].mask
        return self._compute(Operator.SHIFT_LEFT, self._value(_ONE), self._value(term))

    def _key(self, table: Table, terms: Sequence[Term]) -> tuple[list[Value], Term]:
        """The key of the row for these terms, and the term in its packed column."""
        *others, packed = [terms[column] for column in table.columns] or [_ZERO]
        key = list(map(self._value, others))
        return [*key, self._lanes[packed].base if packed in self._lanes else self._value(packed)], packed

    def _narrow(self, term: Term, mask: Value, is_negated: bool) -> None:
        self._filter(kept := self._compute(Operator.AND_NOT if is_negated else Operator.AND, self._mask(term), mask))
        if term in self._lanes:
            self._lanes[term] = self._lanes[term]._replace(mask=kept)

    def _load(self, operation: Operation, source: Source, positions: Sequence[int], terms: Sequence[Term]) -> None:
        self._add(operation)
        for position in positions:
            operation.loads[value := Value()] = position
            if source.is_packed and position + 1 == len(source.columns):
                operation.loads[mask := Value()] = position + 1
                self._bind(terms[source.columns[position]], _Lanes(value, mask))
            else:
                self._bind(terms[source.columns[position]], value)

    def _bind(self, term: Term, value: Value | _Lanes) -> None:
        """If it is bound already, the two must be equal."""
        fresh = Variable(f"#{len(self._operations)}") if self.is_bound(term) else term
        if isinstance(value, _Lanes):
            self._lanes[fresh] = value
        else:
            self._values[fresh] = value
        if fresh != term:
            self.compare(Comparison("=", Type.UNSIGNED, fresh, term))
