"""Size limits, measured without inlining and without recursion."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from headrace.errors import Diagnostic
from headrace.ir import nodes, walk
from headrace.ir.codes import Code
from headrace.ir.nodes import Expression, Function, Statement
from headrace.ir.types import Location

MAX_EXPRESSION_DEPTH = 128
"""Fixed, because passes recurse on expressions."""
_EXPRESSIONS_PER_STATEMENT = 20


@dataclass(frozen=True, slots=True)
class Limits:
    """The largest values accepted."""

    call_depth: int = 32
    nesting_depth: int = 64
    statements: int = 100_000


@dataclass(slots=True)
class _Size:
    statements: int = 0
    expressions: int = 0
    own_expressions: int = 0
    call_depth: int = 0
    calls: list[nodes.Call] = field(default_factory=list)
    walkable: bool = True
    has_barrier: bool = False


class Measurement:
    """The limit errors of a program, each reported once."""

    def __init__(self, entry: Function, functions: dict[str, Function], limits: Limits) -> None:
        self._functions = functions
        self._limits = limits
        self._sizes: dict[str, _Size] = {}
        self._errors: dict[Code, Diagnostic] = {}
        statements = max(limits.statements, Limits().statements)
        self._most_expressions = statements * _EXPRESSIONS_PER_STATEMENT
        # Nodes may be shared, so a small object can be a tree that no walk would finish.
        self._statements_left, self._expressions_left = 2 * statements, self._most_expressions
        self.callees_first: list[Function] = []
        """The functions that are small enough for the other checks to walk."""

        for function in (entry, *functions.values()):
            if function.name not in self._sizes:
                walk.run(self._measure_with_callees(function, set()))
        size = self._sizes[entry.name]
        self.has_barrier = any(each.has_barrier for each in self._sizes.values())
        # Statements inlined into a prelude count as expressions. A callee that is still called counts as well as
        # its inlined copies.
        in_callees = sum(each.own_expressions for each in self._sizes.values() if each is not size)
        spare_expressions = self._most_expressions - size.expressions - size.statements - in_callees
        self.spare_statements = min(limits.statements - size.statements, spare_expressions // 2)
        """How many statements of one operand inlining may add."""
        if size.call_depth > limits.call_depth:
            deepest = max(size.calls, key=lambda call: self._sizes[call.function].call_depth)
            message = f"calls nest {size.call_depth} deep, and the limit is {limits.call_depth}"
            self._report(Code.CALL_DEPTH, deepest.location, message, "merge some of the functions.")
        if size.statements > limits.statements:
            self._too_many_statements(entry.location)
        elif size.expressions > self._most_expressions:
            self._too_many_expressions(entry.location)

    @property
    def errors(self) -> list[Diagnostic]:
        return list(self._errors.values())

    def _report(self, code: Code, location: Location, message: str, fix: str) -> None:
        self._errors.setdefault(code, code.at(location, message, fix))

    def _too_many_statements(self, location: Location) -> None:
        message = f"more than {self._limits.statements:,} statements after inlining"
        self._report(Code.STATEMENT_COUNT, location, message, "use a loop for what repeats, or split the kernel.")

    def _too_many_expressions(self, location: Location) -> None:
        message = f"more than {self._most_expressions:,} operators and operands after inlining"
        self._report(Code.EXPRESSION_SIZE, location, message, "use a loop for what repeats, or split the kernel.")

    def _measure_with_callees(self, function: Function, callers: set[str]) -> walk.Steps[None]:
        size = self._sizes[function.name] = self._measure(function)
        callers.add(function.name)
        for call in size.calls:
            if call.function in callers:
                message = f"`{call.function}` is recursive"
                self._report(Code.CALL_DEPTH, call.location, message, "use a loop, with a stack in a buffer.")
                continue
            if call.function not in self._sizes:
                yield self._measure_with_callees(self._functions[call.function], callers)
            callee = self._sizes[call.function]
            size.statements = min(size.statements + callee.statements, self._limits.statements + 1)
            size.expressions = min(size.expressions + callee.expressions, self._most_expressions + 1)
            size.call_depth = max(size.call_depth, callee.call_depth + 1)
        callers.remove(function.name)
        if size.walkable:
            self.callees_first.append(function)

    def _measure(self, function: Function) -> _Size:
        size = _Size()
        # Each statement comes with two depths: of the statements outside any prelude, and of those within one.
        pending = [(statement, 0, 0) for statement in reversed(function.body)]
        while pending and self._statements_left >= 0 and self._expressions_left >= 0:
            statement, depth, prelude_depth = pending.pop()
            bodies = walk.bodies(statement)
            if prelude_depth or isinstance(statement, nodes.Prelude):
                self._measure_expressions(statement, [statement], MAX_EXPRESSION_DEPTH + 2 - prelude_depth, size)
                prelude_depth += 1
            else:
                self._measure_expressions(statement, walk.operands(statement), MAX_EXPRESSION_DEPTH, size)
                self._count_statement(statement, size)
                if bodies and depth == self._limits.nesting_depth:
                    message = f"statements nest more than {depth} deep"
                    self._report(Code.NESTING_DEPTH, statement.location, message, "move inner levels to a function.")
                depth += 1
            if isinstance(statement, nodes.Call) and statement.function in self._functions:
                size.calls.append(statement)
            size.has_barrier |= isinstance(statement, nodes.Barrier | nodes.Subgroup)
            for body in reversed(bodies):
                pending += [(inner, depth, prelude_depth) for inner in reversed(body)]
        size.walkable &= not pending
        size.own_expressions = size.expressions
        return size

    def _count_statement(self, statement: Statement, size: _Size) -> None:
        size.statements += 1
        self._statements_left -= 1
        if size.statements > self._limits.statements or self._statements_left < 0:
            self._too_many_statements(statement.location)

    def _measure_expressions(
        self, statement: Statement, level: Sequence[Statement | Expression], most_levels: int, size: _Size
    ) -> None:
        for _ in range(most_levels):
            size.expressions += len(level)
            self._expressions_left -= len(level)
            if not level or self._expressions_left < 0:
                break
            level = [operand for node in level for operand in walk.operands(node)]
        if self._expressions_left < 0:
            self._too_many_expressions(statement.location)
        elif level:
            message = f"an expression nests more than {MAX_EXPRESSION_DEPTH} deep"
            self._report(Code.EXPRESSION_SIZE, statement.location, message, "assign parts to local variables.")
        size.walkable &= not level
