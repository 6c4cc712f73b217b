"""Which macro call a statement comes from. The dump gives only its place in the macro's definition."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cached_property

from headrace.rust.diagnostics.flow import Flow, breadth_first
from headrace.rust.diagnostics.source import SourceFile
from headrace.rust.mir.dump import Location, Mir
from headrace.rust.mir.statements import Span


class CallSites:
    def __init__(self, flow: Flow, mir: Mir, definitions: dict[str, Location], extent: Span, file: SourceFile) -> None:
        self._flow, self._mir, self._definitions, self._extent, self._file = flow, mir, definitions, extent, file
        closures = [each.span for each in mir.statements.values() if each.closure and each.span]
        self._calls = [call for call in file.macro_calls(extent) if not any(each.contains(call) for each in closures)]
        self._outer: list[Span] = []
        self._index: dict[Span, int] = {}
        """For each call, the position in `_outer` of the outermost call around it, which may be itself."""
        for call in self._calls:
            if not self._outer or not self._outer[-1].contains(call):
                self._outer.append(call)
            self._index[call] = len(self._outer) - 1
        self._names: dict[str, set[str]] = {}
        """The source names of each local or, in a closure, of the parts of `_1`."""
        for variable in mir.variables:
            if variable.place.projections or self._is_written(variable.span):
                self._names.setdefault(variable.place.local, set()).add(variable.name.partition("__")[0])

    def of(self, location: Location) -> Span:
        used = list(breadth_first(self._locals_at(location), self._inputs))
        # The operands of a macro's code were written inside the call's brackets, so their spans point at the call.
        for local in used:
            span = None if local == "_0" or local in self._names else self._declaration(local)
            if span and self._is_written(span) and (around := [call for call in self._calls if call.contains(span)]):
                return around[-1]
        if not self._outer:
            return self._last_written(location)
        likely = next((self._counted[local] for local in used if local in self._counted), None)
        if likely is None:
            likely = bisect_right(self._outer, self._last_written(location).start, key=lambda call: call.end)
        likely = min(max(likely, 0), len(self._outer) - 1)
        # A macro can reach only the variables that its call names.
        named = [
            set().union(*(self._mentioning[name] for name in self._names[local]))
            for local in used
            if local in self._names
        ]
        if not named or not (candidates := set.intersection(*named)):
            return self._outer[likely]
        return min(candidates, key=lambda call: (abs(self._index[call] - likely), call.end))

    @cached_property
    def _mentioning(self) -> dict[str, set[Span]]:
        """The calls that have each word. A format string may hold a name too."""
        calls = defaultdict(set)
        for call in self._calls:
            for word in re.findall(r"\w+", self._file.text[slice(*self._file.bounds(call))]):
                calls[word].add(call)
        return calls

    @cached_property
    def _counted(self) -> dict[str, int]:
        """For each temporary of a macro, the index of its outer call.

        Locals are numbered in the order of the source. So the locals that the body itself declares show which calls
        have been passed, and a temporary that is made after the storage of the earlier ones ends starts the next call.
        """
        counted: dict[str, int] = {}
        unbounded: list[str] = []
        index, nested_until = -1, 0
        for local in sorted(self._storage, key=_number):
            span = self._declaration(local)
            if span and self._is_written(span):
                # `for` makes temporaries with its whole span after those of what it iterates over.
                if not (0 <= index < len(self._outer) and span.contains(self._outer[index])):
                    index = bisect_left(self._outer, span.start, key=lambda call: call.start) - 1
                counted.update({each: min(counted[each], index) for each in unbounded})
                unbounded.clear()
                if index < 0 or not self._outer[index].contains(span):
                    nested_until = 0
                continue
            if _number(local) > nested_until:
                index, nested_until = index + 1, self._last_made_during(local)
            counted[local] = index
            unbounded.append(local)
        return counted

    @cached_property
    def _storage(self) -> dict[str, Location]:
        """Where the storage of each local begins."""
        statements = self._mir.statements.items()
        starts = (at for at, statement in statements if statement.code.startswith("StorageLive("))
        return {local: at for at in starts for local in self._locals_at(at)}

    def _last_made_during(self, local: str) -> int:
        flow, statements, end = self._flow, self._mir.statements, f"StorageDead({local})"

        def following(point: str) -> list[str]:
            is_over = statements[flow.locations[point]].code == end or flow.is_unwinding(point)
            return [] if is_over else flow.successors[point]

        reached = {flow.locations[point] for point in breadth_first([_start(self._storage[local])], following)}
        made = (each for at in reached for each in self._locals_at(at) if self._storage.get(each) == at)
        return max(map(_number, made))

    def _last_written(self, location: Location) -> Span:
        """The span of the nearest earlier statement that is written in the body itself, and not in a macro."""
        found: list[Span] = []

        def earlier(point: str) -> list[str]:
            statement = self._mir.statements[self._flow.locations[point]]
            if statement.span and not statement.is_bookkeeping and self._is_written(statement.span):
                found.append(statement.span)
            return [] if found else self._flow.predecessors[point]

        breadth_first([_start(location)], earlier)
        return found[0] if found else self._extent

    def _locals_at(self, location: Location) -> list[str]:
        return [place.local for _, place in self._mir.statements[location].accesses]

    def _inputs(self, local: str) -> list[str]:
        is_macros = local in self._definitions and not self._is_written(self._declaration(local))
        return self._locals_at(self._definitions[local]) if is_macros else []

    def _declaration(self, local: str) -> Span | None:
        return self._mir.locals[local].span if local in self._mir.locals else None

    def _is_written(self, span: Span | None) -> bool:
        return span is not None and self._extent.contains(span)


def _number(local: str) -> int:
    return int(local[1:])


def _start(location: Location) -> str:
    return f"Start(bb{location[0]}[{location[1]}])"
