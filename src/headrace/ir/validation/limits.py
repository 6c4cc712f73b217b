"""Size limits, measured without inlining and without recursion."""

from dataclasses import dataclass, field

from headrace.errors import Diagnostic
from headrace.ir import nodes, walk
from headrace.ir.codes import Code
from headrace.ir.nodes import Function, Location, Statement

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
    call_depth: int = 0
    calls: list[nodes.Call] = field(default_factory=list)
    walkable: bool = True


class Measurement:
    """The limit errors of a program, each reported once."""

    def __init__(self, entry: Function, functions: dict[str, Function], limits: Limits) -> None:
        self._functions = functions
        self._limits = limits
        self._sizes: dict[str, _Size] = {}
        self._errors: dict[Code, Diagnostic] = {}
        self._expressions_left = max(limits.statements, Limits().statements) * _EXPRESSIONS_PER_STATEMENT
        self.callees_first: list[Function] = []
        """The functions that are small enough for the other checks to walk."""

        for function in (entry, *functions.values()):
            if function.name not in self._sizes:
                walk.run(self._measure_with_callees(function, set()))
        size = self._sizes[entry.name]
        self.call_depth = size.call_depth
        if size.call_depth > limits.call_depth:
            deepest = max(size.calls, key=lambda call: self._sizes[call.function].call_depth)
            message = f"calls nest {size.call_depth} deep, and the limit is {limits.call_depth}"
            self._report(Code.CALL_DEPTH, deepest.location, message, "merge some of the functions.")
        if size.statements > limits.statements:
            self._too_many_statements(entry.location)

    @property
    def errors(self) -> list[Diagnostic]:
        return list(self._errors.values())

    def _report(self, code: Code, location: Location, message: str, fix: str) -> None:
        self._errors.setdefault(code, code.at(location, message, fix))

    def _too_many_statements(self, location: Location) -> None:
        message = f"more than {self._limits.statements:,} statements after inlining"
        self._report(Code.STATEMENT_COUNT, location, message, "use a loop for what repeats, or split the kernel.")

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
            size.call_depth = max(size.call_depth, callee.call_depth + 1)
        callers.remove(function.name)
        if size.walkable:
            self.callees_first.append(function)

    def _measure(self, function: Function) -> _Size:
        size = _Size()
        for statement, depth in walk.nested_statements(function.body):
            size.statements += 1
            if depth == self._limits.nesting_depth and walk.bodies(statement):
                message = f"statements nest more than {depth} deep"
                self._report(Code.NESTING_DEPTH, statement.location, message, "move inner levels to a function.")
            if isinstance(statement, nodes.Call) and statement.function in self._functions:
                size.calls.append(statement)
            # Nodes may be shared, so a small object can be a tree that no walk would finish.
            if size.statements > self._limits.statements:
                self._too_many_statements(statement.location)
                size.walkable = False
                break
            size.walkable &= self._expressions_fit(statement)
        return size

    def _expressions_fit(self, statement: Statement) -> bool:
        level = list(walk.operands(statement))
        for _ in range(MAX_EXPRESSION_DEPTH):
            self._expressions_left -= len(level)
            if not level or self._expressions_left < 0:
                break
            level = [operand for expression in level for operand in walk.operands(expression)]
        if level:
            deep = f"an expression nests more than {MAX_EXPRESSION_DEPTH} deep"
            message = "the program's expressions are too large" if self._expressions_left < 0 else deep
            self._report(Code.EXPRESSION_SIZE, statement.location, message, "assign parts to local variables.")
        return not level
