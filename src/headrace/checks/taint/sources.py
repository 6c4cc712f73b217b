"""Which kind of input each source gives: by its rule, by where its descriptor was opened, or by its variable's name."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from headrace.checks.taint.binding import Endpoint
from headrace.checks.taint.descriptors import Descriptors
from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.findings import SourceKind
from headrace.llvm.code import Op
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE


class Source(NamedTuple):
    endpoint: Endpoint
    kind: SourceKind
    start: int
    """The node that a search starts at. From there a path may first go down to the endpoint, by calls."""


class _Supply(NamedTuple):
    """A call that hands a descriptor to a parameter."""

    site: int
    call: int
    parameter: int
    passed_on: int
    """The caller's own parameter that it comes from, or `NONE`."""
    kinds: list[SourceKind]


class SourceKinds:
    """A helper that reads the descriptor that it is given has the kind of each of its callers."""

    def __init__(self, program: AnalysedProgram, expressions: Expressions, graph: GraphBuilder) -> None:
        self._program, self._expressions, self._graph = program, expressions, graph
        self._opened, self._supplies = Descriptors(program), cache(self._find_supplies)
        self.doubtful: list[int] = []
        """The nodes at which a descriptor may also be of a less dangerous kind."""

    def sources(self, endpoint: Endpoint) -> list[Source]:
        entry, call, values = endpoint.entry, np.array([endpoint.row], np.uint32), self._program.values
        kinds = [entry.kind]
        if endpoint.callee != NONE and entry.descriptor:
            descriptor = values.argument(call, entry.descriptor.position).item()
            supplies = self._supplies(self._parameter_of(descriptor))
            found = {kind for each in supplies if each.passed_on == NONE for kind in each.kinds[:1] or kinds}
            if len(found) > 1:
                return self._by_caller(endpoint, supplies)
            kinds = self._opened.kinds_of(descriptor) or list(found) or kinds
        elif endpoint.callee != NONE and entry.kind is SourceKind.ENVIRONMENT:
            name = values.argument(call, 0).item()
            kinds = [SourceKind.NETWORK] if name != NONE and self._opened.may_name_request(name) else kinds
        self.doubtful += [endpoint.node] * (len(kinds) > 1)
        return [Source(endpoint, kinds[0], endpoint.node)]

    def _by_caller(self, endpoint: Endpoint, supplies: list[_Supply]) -> list[Source]:
        graph, parameters = self._graph, list(dict.fromkeys(each.parameter for each in supplies))
        formal = dict(zip(parameters, graph.function_nodes(self._program.values.function[parameters]), strict=True))
        graph.local.add(formal[parameters[0]], endpoint.node)
        actuals = graph.auxiliary_nodes(np.array([each.call for each in supplies], np.uint32))
        graph.call_edges.add(actuals, [formal[each.parameter] for each in supplies], [each.site for each in supplies])
        by_kind = defaultdict(list)
        for actual, each in zip(actuals.tolist(), supplies, strict=True):
            if each.passed_on != NONE:
                graph.local.add(formal[each.passed_on], actual)
            else:
                by_kind[each.kinds[0] if each.kinds else endpoint.entry.kind].append(actual)
                self.doubtful += [actual] * (len(each.kinds) > 1)
        sources = [Source(endpoint, kind, graph.global_nodes().item()) for kind in by_kind]
        for source in sources:
            graph.context_insensitive.add(source.start, by_kind[source.kind])
        return sources

    def _find_supplies(self, parameter: int) -> list[_Supply]:
        """The calls that lead to the parameter, its own first."""
        program, found, seen = self._program, list[_Supply](), {parameter}
        for each in (waiting := [parameter] * (parameter != NONE)):
            function = program.values.function[each : each + 1]
            sites = program.calls.sites_of(function).site
            rows = program.calls.row[sites]
            given = program.values.argument(rows, each - program.code.functions.body_starts[function].item())
            for site, call, argument in zip(sites.tolist(), rows.tolist(), given.tolist(), strict=True):
                found.append(
                    _Supply(site, call, each, own := self._parameter_of(argument), self._opened.kinds_of(argument))
                )
                if own != NONE and own not in seen:
                    seen.add(own)
                    waiting.append(own)
        return found

    def _parameter_of(self, descriptor: int) -> int:
        """`NONE` unless it is a parameter, unchanged, of a function that the program calls and no outside code does."""
        program, values = self._program, self._program.values
        if descriptor == NONE:
            return NONE
        value = self._expressions.propagated(np.array([descriptor], np.uint32))
        if values.op[value] == Op.CALL and value in self._opened.reopened:
            value = self._expressions.propagated(values.argument(value, 0))
        function = values.function[value]
        is_passed = values.op[value] == Op.PARAMETER and function not in program.calls.entry_points
        return value.item() if is_passed and len(program.calls.sites_of(function).site) else NONE
