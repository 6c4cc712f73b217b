"""Removes assignments that nothing reads, the branches and counted loops that this empties, and unused locals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Function, Statement
from headrace.ir.passes.rewriting import Summaries, with_bodies


def remove_dead_code(function: Function) -> Function:
    body = walk.run(_Sweep(_needed_variables(function.body)).body(function.body))
    used = {name for statement in walk.statements(body) for name in (*walk.targets(statement), *_reads(statement))}
    return replace(function, body=body, locals=tuple(each for each in function.locals if each.name in used))


def _reads(statement: Statement) -> list[str]:
    return [node.name for node in walk.expressions(walk.operands(statement)) if isinstance(node, nodes.Variable)]


def _needed_variables(body: Body) -> set[str]:
    """Those whose value reaches a statement other than an assignment. Liveness would keep an unused counter."""
    sources: defaultdict[str, list[str]] = defaultdict(list)
    pending: list[str] = []
    for statement in walk.statements(body):
        (sources[statement.target] if isinstance(statement, nodes.Assign) else pending).extend(_reads(statement))
    needed = set()
    while pending:
        needed.add(name := pending.pop())
        pending += sources.pop(name, ())
    return needed


class _Sweep:
    """One backward walk. All that a loop reads is taken as live at its head, so no fixed point is needed."""

    def __init__(self, needed: set[str]) -> None:
        self._positions = {name: position for position, name in enumerate(needed)}
        self._read = Summaries(_reads)
        # A bit per needed variable: here, and where the enclosing loop's jumps lead.
        self._live = self._at_break = self._at_continue = 0

    def _bits(self, names: Iterable[str]) -> int:
        return sum(1 << self._positions[name] for name in set(names) if name in self._positions)

    def body(self, body: Body) -> walk.Steps[Body]:
        kept: list[Statement] = []
        for original in reversed(body):
            statement: Statement | None = original
            match original:
                case nodes.Assign() if not self._live & self._bits([original.target]):
                    statement = None
                case nodes.If():
                    statement = yield self._if(original)
                case nodes.For() | nodes.Loop():
                    statement = yield self._loop(original)
                case nodes.Block():
                    inner = yield self.body(original.body)
                    statement = with_bodies(original, [inner]) if inner else None
                case nodes.Break():
                    self._live = self._at_break
                case nodes.Continue():
                    self._live = self._at_continue
                case nodes.Return():
                    self._live = 0
                case _:
                    self._live &= ~self._bits(walk.targets(original))
            if statement:
                self._live |= self._bits(_reads(statement))
                kept.append(statement)
        return tuple(reversed(kept))

    def _if(self, statement: nodes.If) -> walk.Steps[Statement | None]:
        after, before, bodies = self._live, 0, []
        for body in walk.bodies(statement):
            self._live = after
            bodies.append((yield self.body(body)))
            before |= self._live
        self._live = before
        count = max((position + 1 for position, body in enumerate(bodies) if body), default=0)
        branches = statement.branches[:count]
        if not branches:
            return None
        return with_bodies(replace(statement, branches=branches), [*bodies[: len(branches)], bodies[-1]])

    def _loop(self, loop: nodes.For | nodes.Loop) -> walk.Steps[Statement | None]:
        after, outer = self._live, (self._at_break, self._at_continue)
        self._at_break = after
        self._at_continue = self._live = after | self._bits(self._read[loop.body])
        body = yield self.body(loop.body)
        self._at_break, self._at_continue = outer
        if isinstance(loop, nodes.For):
            variable = self._bits([loop.variable])
            self._live = self._live & ~variable | after
            if not body and not after & variable:
                self._live = after
                return None
        return with_bodies(loop, [body])
