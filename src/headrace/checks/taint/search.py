"""Finds the realisable paths from the sources of each rule to its sinks."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial, reduce
from itertools import chain, compress, product
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.routes import Routes
from headrace.analysis.paths.supergraph import InterproceduralGraph
from headrace.analysis.paths.witnesses import Move, Step
from headrace.checks.taint.binding import Endpoint
from headrace.checks.taint.effects import TEXT_SINKS
from headrace.checks.taint.findings import SourceKind
from headrace.checks.taint.graph import TaintGraph
from headrace.checks.taint.ranges import SOME_LIMIT
from headrace.checks.taint.rules import Rule
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group

_THIN = 150
"""The most values of a function that counts as a thin wrapper. That is some twenty lines."""


class Source(NamedTuple):
    endpoint: Endpoint
    kind: SourceKind


class Flow(NamedTuple):
    """Input reaches a sink."""

    rule: Rule
    sink: Endpoint
    source: Source
    """Where the witness starts: the nearest source of the most dangerous kind."""
    witness: list[Step]
    sources: tuple[Source, ...]
    """Every source that reaches the sink. Equal tuples are one object."""
    site: int = NONE
    """If the sink is in a thin wrapper, the call of it that the witness passes."""


class _Query(NamedTuple):
    sources: list[Source]
    sinks: list[tuple[Rule, Endpoint]]
    barriers: Words


def find_flows(
    program: AnalysedProgram, graph: TaintGraph, rules: Iterable[Rule], sources: Collection[Source], avoided: list[Mask]
) -> Iterator[Flow]:
    """A witness keeps off the first of the `avoided` sets of nodes that it can."""
    ranks = list(SourceKind)
    ranked = sorted(sources, key=lambda each: ranks.index(each.kind))
    is_relevant = graph.sdg.supergraph.between(_starts(ranked), _nodes(graph.sinks), program.device)
    if not is_relevant.any():
        return
    functions, sinks = program.code.functions, [each for each in graph.sinks if is_relevant[each.node]]
    is_wrapped = lookup(functions.body_ends - functions.body_starts <= _THIN, graph.sdg.function, False)
    solve = partial(_solve, graph.sdg.supergraph.without_edges_into(~is_relevant), is_wrapped, avoided, program.device)
    for queries in _queries(graph, rules, ranked, sinks, is_relevant):
        yield from _solve_alike(queries, solve)


def _solve_alike(queries: list[_Query], solve: Callable[[_Query], list[list[Flow]]]) -> Iterator[Flow]:
    """These differ in their barriers alone. A sink that is reached alike with all and with the fewest is settled."""
    if len(queries) > 3:
        sinks, barriers = [sink for each in queries for sink in each.sinks], [each.barriers for each in queries]
        most, fewest = (
            solve(_Query(queries[0].sources, sinks, reduce(merge, barriers))) for merge in (np.union1d, np.intersect1d)
        )
        is_open = [_reaching(one) != _reaching(other) for one, other in zip(most, fewest, strict=True)]
        yield from chain.from_iterable(flows for flows, each in zip(most, is_open, strict=True) if not each)
        answers = iter(is_open)
        queries = [each._replace(sinks=[sink for sink in each.sinks if next(answers)]) for each in queries]
    for query in queries:
        yield from chain.from_iterable(solve(query) if query.sinks else ())


def _reaching(flows: list[Flow]) -> dict[int, tuple[Source, ...]]:
    return {each.site: each.sources for each in flows}


def _solve(
    graph: InterproceduralGraph, is_wrapped: Mask, avoided: list[Mask], device: hr.Device, query: _Query
) -> list[list[Flow]]:
    """The flows into each sink."""
    sinks = _nodes(sink for _, sink in query.sinks)
    routes = Routes(graph, _starts(query.sources), sinks, mask_of(query.barriers, graph.node_count), device)
    wrapped = where(routes.is_reached & is_wrapped[sinks]).tolist()
    entrances = [(sink, each) for sink in wrapped for each in routes.entrances(sink)]
    ends = np.append(sinks, np.array([each.node for _, each in entrances], np.uint32))
    search = _Search(routes.with_sinks(ends), query.sources, len(ends), avoided)

    by_call, flows = defaultdict(list), [list[Flow]() for _ in query.sinks]
    for end, (sink, entrance) in enumerate(entrances, start=len(sinks)):
        if end in search.witnesses:
            by_call[sink, entrance.site].append((end, entrance.steps))
    for (sink, site), ways in by_call.items():
        (rule, endpoint), (end, steps) = query.sinks[sink], min(ways, key=lambda way: search.rank(way[0]))
        reaching = search.sources([each for each, _ in ways])
        flows[sink].append(Flow(rule, endpoint, search.source(end), search.witnesses[end] + steps, reaching, site))
    for sink in where(routes.is_reached).tolist():
        (rule, endpoint), witness = query.sinks[sink], search.witnesses[sink]
        if (sink, _open_call(witness)) not in by_call:
            flows[sink].append(Flow(rule, endpoint, search.source(sink), witness, search.sources([sink])))
    return flows


class _Search:
    """The witnesses and the sources of some ends. The sources must come with the most dangerous first."""

    def __init__(self, routes: Routes, sources: list[Source], end_count: int, avoided: list[Mask]) -> None:
        self._sources, self._avoided = sources, avoided
        self._number = {node: number for number, node in enumerate(_starts(sources).tolist())}
        source, end = np.ascontiguousarray(routes.pairs().T)
        self._reaching, self._shared = group(end_count, end, source), dict[bytes, tuple[Source, ...]]()
        self.witnesses: dict[int, list[Step]] = {}
        kinds, ends = np.array([each.kind.value for each in sources]), where(self._reaching.counts > 0)
        worst = kinds[self._reaching.values[self._reaching.starts[ends]]]
        for kind in np.unique(worst).tolist():
            self.witnesses |= routes.witnesses_from(where(kinds == kind), ends[worst == kind], avoided)

    def source(self, end: int) -> Source:
        return self._sources[self._number[self.witnesses[end][0].node]]

    def rank(self, end: int) -> tuple[int, int, int]:
        """Less is a better witness."""
        nodes = [step.node for step in self.witnesses[end]]
        crossed = sum(bool(each[nodes].any()) for each in self._avoided)
        return list(SourceKind).index(self.source(end).kind), crossed, len(nodes)

    def sources(self, ends: list[int]) -> tuple[Source, ...]:
        numbers = np.unique(np.concatenate(list(map(self._reaching.of, ends))))
        if (key := numbers.tobytes()) not in self._shared:
            self._shared[key] = tuple(self._sources[each] for each in numbers.tolist())
        return self._shared[key]


def _open_call(witness: list[Step]) -> int | None:
    """The site through which the path came into its last function, if it came by a call."""
    depth = 0
    for step in reversed(witness):
        depth += (step.move is Move.RETURN) - (step.move is Move.CALL)
        if depth < 0 or step.move is Move.JUMP:
            return step.site
    return None


def _queries(
    graph: TaintGraph, rules: Iterable[Rule], sources: list[Source], sinks: list[Endpoint], is_relevant: Mask
) -> list[list[_Query]]:
    """Sinks with the same sources and barriers are one query. Queries with the same sources are listed together."""
    queries: dict[tuple[bool, tuple[bool, ...]], dict[bytes, _Query]] = defaultdict(dict)
    for rule, of_numbers in product(rules, (False, True)):
        by_room = defaultdict(list)
        for sink in sinks:
            if sink.entry.applies_to(rule.id) and sink.entry.is_number == of_numbers:
                by_room[sink.room if of_numbers else None].append((rule, sink))
        applies = tuple(source.endpoint.entry.applies_to(rule.id) for source in sources)
        for room, alike in by_room.items():
            barriers = _barriers(graph, rule, room)
            barriers = barriers[is_relevant[barriers]]
            query = _Query(list(compress(sources, applies)), [], barriers)
            queries[of_numbers, applies].setdefault(barriers.tobytes(), query).sinks.extend(alike)
    return [list(each.values()) for (_, applies), each in queries.items() if any(applies)]


def _barriers(graph: TaintGraph, rule: Rule, room: int | None) -> Words:
    """`room` is `None` for a sink of text. For a sink of numbers whose room is unknown, any limit is enough."""
    keys = {rule.id, TEXT_SINKS} if room is None else {rule.id}
    nodes = [each.nodes for each in graph.barriers if each.rules is None or keys & each.rules]
    small = graph.limits.row[:0] if room is None else graph.limits.row[graph.limits.limit <= (room or SOME_LIMIT)]
    return np.concatenate([*nodes, small])


def _starts(sources: Iterable[Source]) -> Words:
    return _nodes(each.endpoint for each in sources)


def _nodes(ends: Iterable[Endpoint]) -> Words:
    return np.array([end.node for end in ends], np.uint32)
