"""Tells a flow as a finding, with a path in the source's terms."""

from dataclasses import replace
from functools import cache
from itertools import pairwise, takewhile

import numpy as np

from headrace.analysis.paths.witnesses import Move, Step
from headrace.checks.taint.binding import Endpoint, Matches
from headrace.checks.taint.findings import Finding, PathStep, SourceKind, severity_of
from headrace.checks.taint.graph import TaintGraph
from headrace.checks.taint.guesses import Guesses
from headrace.checks.taint.names import Names
from headrace.checks.taint.search import Flow
from headrace.checks.taint.sources import Source
from headrace.checks.user_calls import nearest_user_calls
from headrace.llvm.code import Kind, Op
from headrace.llvm.mangling import Language
from headrace.llvm.symbols import is_intrinsic
from headrace.memory.dependence.carriers.pointer_flow import Role
from headrace.memory.dependence.non_returning import calls_to
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, lookup, where

_KEPT, _RETURNED = "kept", "returned"
_KINDS = {SourceKind.NETWORK: "the network", SourceKind.FILE: "a file", SourceKind.STDIN: "the user"}


class _Path:
    """The steps so far, each with the move that led to it."""

    def __init__(self, source: PathStep) -> None:
        self.steps, self.moves, self.depth = [source], [Move.START], 0
        self.is_guessed = False
        """Whether a guess has been passed since the last step."""

    def add(self, step: PathStep, move: Move = Move.START) -> None:
        """It replaces a statement on the same line. Nothing replaces a `START`."""
        if self.moves[-1] in (Move.LOCAL, Move.JUMP) and self.is_at(step):
            self.drop_last()
        self.steps.append(replace(step, is_guessed=True) if self.is_guessed else step)
        self.is_guessed = False
        self.moves.append(move)

    def drop_last(self) -> None:
        self.is_guessed |= self.steps[-1].is_guessed
        del self.steps[-1], self.moves[-1]

    def is_at(self, step: PathStep) -> bool:
        last = self.steps[-1]
        return (last.file, last.line, last.depth) == (step.file, step.line, step.depth)


class Narrator:
    def __init__(self, program: AnalysedProgram, matches: Matches, graph: TaintGraph, guesses: Guesses) -> None:
        self._listing, self._values, self._calls = program.listing, program.values, program.calls
        self._matches, self._sdg, self._is_guess, self._names = matches, graph.sdg, guesses.is_guess, Names(program)
        self._carried = graph.routing.carried
        self._is_vague, self._is_doubtful = guesses.is_vague, guesses.doubts.is_site
        self._at, self._source_steps = cache(self._new_step), dict[int, tuple[object, tuple[PathStep, ...]]]()
        self._is_library, self._nearest = program.code.functions.is_library, program.cached(nearest_user_calls)
        self._dependency_calls = calls_to(program.calls, program.listing.provenance.is_dependency)

    def finding(self, flow: Flow) -> Finding:
        first = [step.node for step in flow.witness].index(flow.source.endpoint.node)
        witness, rule, kind = flow.witness[first:], flow.rule, flow.source.kind
        start = self._shown(flow.source.endpoint, self._crossing(witness, Move.RETURN, Move.CALL))
        sink = self._shown(flow.sink, self._crossing(witness[::-1], Move.CALL, Move.RETURN))
        if (leaving := self._into_dependency(witness, sink)) is not None:
            row = self._sdg.row.item(witness[leaving].node)
            witness, sink = witness[: leaving + 1], sink._replace(row=row)
        origin, reaches = _origin(flow.source, start.name), f"reaches {rule.message} in `{sink.name}`"
        path = self._path(witness, self._at(start.row, f"{origin} enters here", 0))
        if path.moves[-1] is Move.CALL and sink.row != flow.sink.row:
            path.drop_last()
        path.add(last := self._at(sink.row, reaches, path.depth))
        # Many findings have the same thousands of sources. The entry keeps the tuple alive, and so its `id` unique.
        if id(flow.sources) not in self._source_steps:
            self._source_steps[id(flow.sources)] = flow.sources, tuple(dict.fromkeys(map(self._entering, flow.sources)))
        called, has_caller = f"calls `{last.function}`", flow.site != NONE and sink.row == flow.sink.row
        return Finding(
            rule=rule.id,
            cwe=rule.cwe,
            function=last.function or "",
            file=last.file,
            line=last.line,
            column=last.column,
            message=f"{origin} {reaches}",
            sink=sink.name,
            path=tuple(path.steps),
            sources=self._source_steps[id(flow.sources)][1],
            source_kind=kind,
            severity=severity_of(rule.id, kind),
            caller=self._at(int(self._calls.row[flow.site]), called, path.depth - 1) if has_caller else None,
        )

    def _new_step(self, row: int, message: str, depth: int) -> PathStep:
        function = self._values.owner(slice(row, row + 1)).item()
        name = None if function == NONE else self._listing.function_name(function)
        return PathStep(name, *self._listing.place(row), message, depth)

    def _entering(self, source: Source) -> PathStep:
        start = self._shown(source.endpoint, NONE)
        return self._at(start.row, f"{_origin(source, start.name)} enters here", 0)

    def _in_library(self, row: int) -> bool:
        function = self._values.function.item(row)
        return function != NONE and self._is_library.item(function)

    def _shown(self, end: Endpoint, site: int) -> Endpoint:
        """A source or a sink inside the standard library is shown as the call that the program makes there."""
        if self._in_library(end.row):
            site = self._nearest.item(self._values.function.item(end.row)) if site == NONE else site
            if site != NONE:
                return end._replace(row=self._calls.row.item(site), name=self._called(site) or end.name)
        is_standard = end.callee != NONE and self._is_library[end.callee]
        return end._replace(name=self._listing.short_name(end.callee)) if is_standard else end

    def _into_dependency(self, witness: list[Step], sink: Endpoint) -> int | None:
        """If the sink lies in a Rust dependency, the step at the program's own call that hands the data to one."""
        is_dependency, values = self._listing.provenance.is_dependency, self._values
        function = values.function[sink.row]
        if not is_dependency[function] or self._listing.code.functions.language[function] != Language.RUST:
            return None
        rows = self._sdg.row[[each.node for each in witness]]
        is_own = lookup(~is_dependency & ~self._is_library, lookup(values.function, rows, NONE), False)
        last = where(is_own)[-1:]
        return last.item() if np.isin(rows[last], self._dependency_calls).any() else None

    def _crossing(self, steps: list[Step], outward: Move, inward: Move) -> int:
        """The first call site outside the library that these steps leave their function by, or `NONE`."""
        depth = 0
        for step in takewhile(lambda each: each.move is not Move.JUMP, steps):
            depth += (step.move is inward) - (step.move is outward)
            if depth < 0 and step.site is not None and not self._is_library[self._calls.caller[step.site]]:
                return step.site
            depth = max(depth, 0)
        return NONE

    def _called(self, site: int) -> str | None:
        targets = self._calls.targets
        first, *others = targets.lists.of(targets.which.item(site)).tolist()
        return None if others else self._listing.short_name(first)

    def _path(self, witness: list[Step], source: PathStep) -> _Path:
        """One step for each line that does something, and for each call and return between them, up to the sink."""
        path, rows = _Path(source), self._sdg.row
        for before, step in pairwise(witness):
            path.is_guessed |= bool(self._is_guess[before.node]) and not self._sdg.is_statement[before.node]
            path.is_guessed |= step.move is Move.JUMP and bool(self._is_vague[before.node] or self._is_vague[step.node])
            if step is witness[-1]:
                break
            if step.site is not None:
                path.is_guessed |= bool(self._is_doubtful[step.site])
                self._add_call(path, before, step, step.site)
            elif self._sdg.is_statement[step.node] and self._values.line[row := int(rows[step.node])]:
                path.is_guessed |= bool(self._is_guess[step.node])
                if not self._in_library(row):
                    self._add_statement(path, step.node, row, step.move)
        return path

    def _add_call(self, path: _Path, before: Step, step: Step, site: int) -> None:
        """The standard library adds no depth, and all that happens in it is one step."""
        row = int(self._calls.row[site])
        callee = self._sdg.function.item((step if step.move is Move.CALL else before).node)
        is_hidden, name = self._in_library(row), f"`{self._listing.short_name(callee)}`"
        if step.move is Move.CALL:
            if not is_hidden:
                path.add(self._at(row, f"passed to {name}", path.depth), step.move)
            path.depth += not self._is_library[callee]
        elif step.move is Move.RETURN:
            path.depth -= not self._is_library[callee]
            is_just_called = path.moves[-1] is Move.CALL and not is_hidden
            if is_just_called:
                # Nothing happened to the value inside the call.
                path.drop_last()
            if is_hidden:
                return
            if not self._is_library[callee]:
                if not is_just_called:
                    path.add(self._at(row, f"returned from {name}", path.depth), step.move)
            elif len(path.steps) > 1 or not path.is_at(self._at(row, "", path.depth)):
                path.add(self._at(row, f"passed through {name}", path.depth), Move.LOCAL)
        elif not is_hidden:
            called = self._called(site)
            path.add(self._at(row, f"passed through {f'`{called}`' if called else 'a call'}", path.depth), step.move)

    def _add_statement(self, path: _Path, node: int, row: int, move: Move) -> None:
        if len(nodes := self._carried.node) and nodes[0] <= node <= nodes[-1]:
            _, role, value, is_written, is_behind = (each.item(node - nodes[0]) for each in self._carried)
            if role != Role.STORE or (is_written and self._values.op[row] == Op.STORE):
                self._add_carried(path, row, role, self._carrier(value, bool(is_behind)), bool(is_written))
                return
        message = self._describe(row, move)
        if (path.steps[-1].message, message) == (_KEPT, _RETURNED):
            # In a function with several `return`s, each stores its value for one that stands at the closing brace.
            path.steps[-1] = replace(path.steps[-1], message=_RETURNED)
        elif message:
            step = self._at(row, message, path.depth)
            if self._is_guess[node] and self._values.op[row] == Op.CALL:
                # The reader must see which call is guessed, even if its line has other steps.
                path.add(step)
            elif move is Move.JUMP and self._values.op[row] == Op.LOAD:
                # Only this step tells how the data came into the function.
                path.add(step)
            elif path.moves[-1] is Move.CALL or not path.is_at(step):
                path.add(step, move)
            elif message.startswith("stored") and (last := path.steps[-1]).message.startswith("passed through"):
                path.steps[-1] = replace(last, message=f"{last.message.partition(', and')[0]}, and {message}")

    def _carrier(self, value: int, is_behind: bool) -> str:
        what = "what this call is given" if value == NONE else self._names.of_text(value)
        return f"a buffer that {what} leads to" if is_behind and not what.startswith("what") else what

    def _add_carried(self, path: _Path, row: int, role: int, what: str, is_written: bool) -> None:
        """A write goes back to where its pointer came from, and reads come forward from there."""
        if self._values.op[row] == Op.LOCAL:
            if is_written:
                path.add(self._at(row, f"held in {what}, declared here", path.depth))
        elif role == Role.STORE:
            name = self._names.of_place(self._names.first_operand(row))
            path.add(
                self._at(row, f"written to {what}, which is stored {f'in `{name}`' if name else 'here'}", path.depth)
            )
        elif role == Role.OVERLAY:
            path.add(self._at(row, f"{what} is used as another type", path.depth))
        else:
            step = self._at(row, f"{'written to' if is_written else 'read from'} {what}", path.depth)
            if not path.is_at(step) or (is_written and path.moves[-1] is not Move.START):
                path.add(step)

    def _describe(self, row: int, move: Move) -> str:
        """What the instruction does to the data, or nothing if that is not worth a step."""
        values, functions = self._values, self._listing.code.functions
        match int(values.op[row]):
            case Op.STORE:
                if name := self._names.of_place(address := self._names.first_operand(row)):
                    return f"stored in `{name}`"
                return _KEPT if int(values.op[address]) == Op.LOCAL else f"stored {self._names.through(address)}"
            case Op.LOAD if move is Move.JUMP:
                name = self._names.of_place(self._names.first_operand(row))
                return f"read from `{name}`" if name else f"read {self._names.through(self._names.first_operand(row))}"
            case Op.CALL if (callee := values.callee(np.array([row], np.uint32)).item()) != NONE:
                if is_intrinsic(functions.symbols[callee]):
                    target = values.argument(np.array([row], np.uint32), 0).item()
                    is_named = values.kind[target] == Kind.POINTER and values.kind[row] == Kind.VOID
                    return f"copied to {self._names.of_text(target)}" if is_named else ""
                if not functions.is_defined[callee] or self._matches.is_wrapper[callee]:
                    name = (
                        self._listing.short_name(callee)
                        if functions.is_library[callee]
                        else self._matches.names[callee]
                    )
                    return f"passed through `{name}`"
            case Op.RETURN:
                return _RETURNED
        return ""


def _origin(source: Source, name: str) -> str:
    message = source.endpoint.entry.message
    if source.kind is not source.endpoint.entry.kind:
        message = _KINDS[source.kind]
    return f"input from {message} (`{name}`)" if message else f"input from `{name}`"
