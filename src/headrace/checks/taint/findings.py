"""A finding, and its path in the source's terms."""

from dataclasses import dataclass, replace
from itertools import pairwise

from headrace.analysis.paths.witnesses import Move, Step
from headrace.checks.taint.binding import Binder
from headrace.checks.taint.expressions import DEEPEST
from headrace.llvm.code import Op
from headrace.llvm.listing import Listing
from headrace.memory.calls import Calls
from headrace.memory.dependence.sdg import DependenceGraph
from headrace.ops.arrays import NONE

_INTO_THE_CROWD = "written to memory that most of the program's pointers may reach"
_FROM_THE_CROWD = "perhaps read from that memory"
_KEPT, _RETURNED = "kept", "returned"


@dataclass(frozen=True, slots=True)
class PathStep:
    function: str | None
    file: str | None
    line: int | None
    column: int | None
    message: str
    depth: int
    """Calls made less calls left since the source."""


@dataclass(frozen=True, slots=True)
class Finding:
    """Outside input may reach this call."""

    rule: str
    cwe: int | None
    function: str
    file: str | None
    line: int | None
    column: int | None
    message: str
    sink: str
    """The function that is called."""
    path: tuple[PathStep, ...]
    """From the nearest source to the call."""
    sources: tuple[PathStep, ...]
    """Every source that reaches the call."""


class Narrator:
    def __init__(self, listing: Listing, sdg: DependenceGraph, calls: Calls, binder: Binder) -> None:
        self._listing, self._sdg, self._calls, self._binder = listing, sdg, calls, binder
        self._values, self._pools = listing.code.values, frozenset(sdg.field_nodes.tolist())

    def at(self, row: int, message: str, depth: int = 0) -> PathStep:
        values = self._values
        function = int(values.detail[row] if int(values.op[row]) == Op.FUNCTION else values.function[row])
        name = None if function == NONE else self._listing.function_name(function)
        return PathStep(name, *self._listing.place(row), message, depth)

    def path(self, witness: list[Step], source: PathStep, sink: str) -> tuple[PathStep, ...]:
        """One step for each line that does something, and for each call and return between them."""
        told, moves, depth = [source], [Move.START], 0
        for before, step in pairwise(witness):
            row = int(self._sdg.row[step.node])
            if (enters := step.node in self._pools) != (before.node in self._pools):
                row = int(self._sdg.row[before.node]) if enters else row
                new = self.at(row, _INTO_THE_CROWD if enters else _FROM_THE_CROWD, depth)
                if moves[-1] in (Move.LOCAL, Move.JUMP) and _same_line(told[-1], new):
                    del told[-1], moves[-1]
                told.append(new)
                # No later step of the same line replaces this one.
                moves.append(Move.START)
                continue
            if step is witness[-1]:
                break
            if step.move is Move.RETURN and moves[-1] is Move.CALL:
                # The value only passed by.
                del told[-1], moves[-1]
                depth -= 1
                continue
            if step.move is Move.SUMMARY and step.site is not None:
                row, message = int(self._calls.row[step.site]), f"passed through {self._callee(step.site)}"
            elif step.site is not None:
                inner = self._sdg.function[(before if step.move is Move.RETURN else step).node]
                verb = "returned from" if step.move is Move.RETURN else "passed to"
                row, message = int(self._calls.row[step.site]), f"{verb} `{self._listing.function_name(int(inner))}`"
                depth -= step.move is Move.RETURN
            elif self._sdg.is_statement[step.node] and self._values.line[row]:
                message = self._describe(row, step.move)
            else:
                continue
            if not message:
                continue
            if (told[-1].message, message) == (_KEPT, _RETURNED):
                # With several `return`s, each keeps its value for one that stands at the closing brace.
                told[-1] = replace(told[-1], message=_RETURNED)
                continue
            new = self.at(row, message, depth)
            depth += step.move is Move.CALL
            if step.site is None and moves[-1] is not Move.CALL and _same_line(told[-1], new):
                continue
            if len(told) > 1 and moves[-1] in (Move.LOCAL, Move.JUMP) and _same_line(told[-1], new):
                del told[-1], moves[-1]
            told.append(new)
            moves.append(step.move)
        last = self.at(int(self._sdg.row[witness[-1].node]), sink, depth)
        if len(told) > 1 and moves[-1] in (Move.LOCAL, Move.JUMP) and _same_line(told[-1], last):
            told.pop()
        return (*told, last)

    def _callee(self, site: int) -> str:
        callees = self._calls.callees
        first, *others = callees.values[callees.starts[site] : callees.starts[site + 1]].tolist()
        return "a call" if others else f"`{self._listing.function_name(first)}`"

    def _describe(self, row: int, move: Move) -> str:
        values, listing = self._values, self._listing
        operands = values.operands.values[values.operands.starts[row] : values.operands.starts[row + 1]].tolist()
        match int(values.op[row]):
            case Op.STORE:
                name = self._variable(operands[0])
                is_result = int(values.op[operands[0]]) == Op.LOCAL and not name
                return f"stored in `{name}`" if name else _KEPT if is_result else "stored through a pointer"
            case Op.LOAD if move is Move.JUMP:
                return f"read from `{name}`" if (name := self._variable(operands[0])) else "read through a pointer"
            case Op.CALL if int(values.op[operands[0]]) == Op.FUNCTION:
                callee = int(values.detail[operands[0]])
                if listing.code.functions.is_defined[callee] and not self._binder.is_wrapper[callee]:
                    return ""
                symbol = listing.code.functions.symbols[callee]
                return "copied" if symbol.startswith("llvm.") else f"passed through `{self._binder.name(callee)}`"
            case Op.RETURN:
                return _RETURNED
        return ""

    def _variable(self, address: int) -> str | None:
        values = self._values
        for _ in range(DEEPEST):
            if int(values.op[address]) != Op.ADDRESS:
                break
            address = int(values.operands.values[values.operands.starts[address]])
        return self._listing.name(address)


def _same_line(first: PathStep, second: PathStep) -> bool:
    return (first.file, first.line, first.depth) == (second.file, second.line, second.depth)
