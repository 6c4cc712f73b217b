"""Turns the steps of a body into the machine's instructions, and keeps track of which variables are in lanes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.relations.engine.heap import Vector
from headrace.relations.engine.machine import ALL_BITS, SIGN_BIT, Opcode, Operator
from headrace.relations.engine.tables import Index, Source, Table
from headrace.relations.rules import Aggregate, Arithmetic, Comparison, Constant, Term, Type, Variable

_OPERATORS = {
    "=": Operator.EQUAL,
    "!=": Operator.NOT_EQUAL,
    "<": Operator.LESS,
    "<=": Operator.AT_MOST,
    "+": Operator.ADD,
    "-": Operator.SUBTRACT,
    "*": Operator.MULTIPLY,
    "/": Operator.DIVIDE,
    "%": Operator.REMAINDER,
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


class Jump(NamedTuple):
    step: int
    is_retry: bool = False


@dataclass(frozen=True, eq=False)
class Register:
    retry: Jump | None = None
    """The last choice that its value may depend on."""
    constant: int = 0


@dataclass
class Operation:
    """An `Instruction`, before registers and addresses have their numbers. A jump to `None` ends the join."""

    opcode: Opcode
    subject: Vector | Index | Operator | None = None
    results: Sequence[Register] = ()
    left: Register | None = None
    right: Register | None = None
    mask: Register | None = None
    flip: int = 0
    key: Sequence[Register] = ()
    loaded: Sequence[int] = ()
    success: Jump | None = None
    failure: Jump | None = None


@dataclass(eq=False)
class Plan:
    source: Vector
    target: Table
    operations: list[Operation] = field(default_factory=list)


class _Lanes(NamedTuple):
    base: Register
    mask: Register


class Assembler:
    """Terms come one for each column of a relation, whichever of those a table has."""

    def __init__(self, word: Callable[[int | str], int]) -> None:
        self._word = word
        self._operations: list[Operation] = []
        self._values: dict[Term, Register] = {}
        self._lanes: dict[Term, _Lanes] = {}
        self._retry: Jump | None = None

    def is_bound(self, term: Term) -> bool:
        return isinstance(term, Constant) or term in self._values or term in self._lanes

    def is_in_lanes(self, term: Term) -> bool:
        return term in self._lanes

    def scan(self, source: Source, terms: Sequence[Term], wanted: Callable[[Term], bool]) -> None:
        positions = [at for at, column in enumerate(source.columns) if wanted(terms[column])]
        self._load(Operation(Opcode.SCAN, source.rows), source, positions, terms)

    def lookup(self, table: Table, index: Index, terms: Sequence[Term]) -> None:
        key = [self._value(terms[table.columns[position]]) for position in index.positions]
        positions = [at for at in range(len(table.columns)) if at not in index.positions]
        self._load(Operation(Opcode.LOOKUP, index, key=key, right=Register()), table.source(), positions, terms)

    def member(self, table: Table, terms: Sequence[Term], *, is_negated: bool = False) -> None:
        operation, packed = self._keyed(Opcode.MEMBER, table, terms)
        operation.subject, operation.flip = table.set, ALL_BITS * is_negated
        self._narrow(operation, packed)

    def compare(self, comparison: Comparison) -> None:
        left, right, operator = comparison.left, comparison.right, comparison.operator
        if operator in ("=", "!=") and (not self.is_bound(right) or (self.is_bound(left) and self.is_in_lanes(right))):
            left, right = right, left
        if not self.is_bound(left):
            self._values[left] = self._value(right)
        elif operator in ("=", "!=") and self.is_in_lanes(left) and left != right:
            value, (base, mask) = self._value(right), self._lanes[left]
            self._narrow(Operation(Opcode.MATCH, None, (), base, value, mask, ALL_BITS * (operator == "!=")), left)
        else:
            self._compute(operator, comparison.type, self._value(left), self._value(right))

    def compute(self, arithmetic: Arithmetic) -> None:
        kind = Type.UNSIGNED if arithmetic.operator == "bshru" else arithmetic.type
        left, right = self._value(arithmetic.left), self._value(arithmetic.right)
        self._bind(arithmetic.result, self._compute(arithmetic.operator, kind, left, right))

    @contextmanager
    def aggregate(self, aggregate: Aggregate) -> Iterator[None]:
        """Folds over the solutions of the steps inside. Their first choice goes on after them when it has no more."""
        self._expand_all()
        is_sum, sign = aggregate.function in ("count", "sum"), SIGN_BIT * (aggregate.type is Type.NUMBER)
        identity = 0 if is_sum else (ALL_BITS * (aggregate.function == "min")) ^ sign
        zero, one = self._value(_ZERO), self._value(_ONE)
        total = self._compute("bor", Type.UNSIGNED, zero, self._value(Constant(identity)))
        has_value = self._compute("bor", Type.UNSIGNED, zero, one if is_sum else zero)
        outer, first, self._retry = self._retry, len(self._operations), None
        yield
        self._expand_all()
        value = self._value(aggregate.value)
        self._compute("+" if is_sum else aggregate.function, aggregate.type, total, value, total)
        self._compute("bor", Type.UNSIGNED, zero, one, has_value)
        self._operations[-1].success = self._retry
        after, self._retry = Jump(len(self._operations)), outer
        for operation in self._operations[first:]:
            operation.success, operation.failure = operation.success or after, operation.failure or after
        self._compute("=", Type.UNSIGNED, has_value, one)
        self._bind(aggregate.result, total)

    def emit(self, table: Table, terms: Sequence[Term]) -> Plan:
        """Other solutions of the choices after the last that the head depends on could only repeat it."""
        operation, _ = self._keyed(Opcode.EMIT, table, terms)
        self._add(operation)
        choices = [each.retry for each in (*operation.key, operation.mask) if each and each.retry]
        operation.success = max(choices, default=Jump(0, is_retry=True))
        source = self._operations[0].subject
        assert isinstance(source, Vector)
        return Plan(source, table, self._operations)

    def _add(self, operation: Operation, *, is_choice: bool = False) -> None:
        step = len(self._operations)
        operation.success, operation.failure = Jump(step + 1), self._retry
        self._operations.append(operation)
        if is_choice:
            self._retry = Jump(step, is_retry=True)

    def _value(self, term: Term) -> Register:
        """Its single value. If it is in lanes, they are expanded here."""
        if isinstance(term, Constant):
            return self._values.setdefault(term, Register(constant=self._word(term.value)))
        if lanes := self._lanes.pop(term, None):
            self._add(
                operation := Operation(Opcode.EXPAND, None, (), lanes.base, Register(), lanes.mask), is_choice=True
            )
            operation.results = [self._values.setdefault(term, Register(self._retry))]
        return self._values[term]

    def _expand_all(self) -> None:
        for term in list(self._lanes):
            self._value(term)

    def _bind(self, term: Term, value: Register) -> None:
        """If it has a value already, the two must be equal."""
        self._values[fresh := self._fresh(term)] = value
        self._unify(fresh, term)

    def _fresh(self, term: Term) -> Term:
        return Variable(f"#{len(self._values)}.{len(self._operations)}") if self.is_bound(term) else term

    def _unify(self, fresh: Term, term: Term) -> None:
        if fresh != term:
            self.compare(Comparison("=", Type.UNSIGNED, fresh, term))

    def _load(self, operation: Operation, source: Source, positions: list[int], terms: Sequence[Term]) -> None:
        self._add(operation, is_choice=True)
        has_lanes = source.is_packed and len(source.columns) - 1 in positions
        operation.loaded = [*positions, len(source.columns)] if has_lanes else positions
        operation.results = registers = [Register(self._retry) for _ in operation.loaded]
        for number, position in enumerate(positions):
            term = terms[source.columns[position]]
            if has_lanes and position == positions[-1]:
                self._lanes[fresh := self._fresh(term)] = _Lanes(*registers[number:])
                self._unify(fresh, term)
            else:
                self._bind(term, registers[number])

    def _keyed(self, opcode: Opcode, table: Table, terms: Sequence[Term]) -> tuple[Operation, Term]:
        """An operation on the row for these terms, and the term in its packed column."""
        *others, packed = [terms[column] for column in table.columns] or [_ZERO]
        key = list(map(self._value, others))
        base, mask = self._lanes.get(packed) or (self._value(packed), None)
        return Operation(opcode, left=base, mask=mask, key=[*key, base]), packed

    def _narrow(self, operation: Operation, term: Term) -> None:
        operation.results = [kept := Register(self._retry)]
        self._add(operation)
        if term in self._lanes:
            self._lanes[term] = self._lanes[term]._replace(mask=kept)

    def _compute(
        self, operator: str, kind: Type, left: Register, right: Register, into: Register | None = None
    ) -> Register:
        result, sign = into or Register(self._retry), SIGN_BIT * (kind is Type.NUMBER)
        self._add(Operation(Opcode.COMPUTE, _OPERATORS[operator], [result], left, right, flip=sign))
        return result
