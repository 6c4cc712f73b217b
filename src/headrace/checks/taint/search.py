"""Finds the realisable paths from the sources of each rule to its sinks."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial, reduce
from itertools import chain, compress, product
from typing import NamedTuple

import numpy as np

from headrace.analysis.paths.routes import Network, Routes, Search
from headrace.analysis.paths.witnesses import Move, Step
from headrace.checks.taint.binding import Endpoint
from headrace.checks.taint.effects import TEXT_SINKS
from headrace.checks.taint.findings import SourceKind
from headrace.checks.taint.graph import TaintGraph
from headrace.checks.taint.guesses import Guesses, source_cost
from headrace.checks.taint.ranges import SOME_LIMIT
from headrace.checks.taint.rules import Rule
from headrace.checks.taint.sources import Source
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, where
from headrace.ops.relations import distinct_values, group

_THIN = 150
"""The most values of a function that counts as a thin wrapper. That is some twenty lines."""


class Flow(NamedTuple):
    """Input reaches a sink."""

    rule: Rule
    sink: Endpoint
    source: Source
    """Where the witness starts: see `guesses.py`."""
    witness: list[Step]
    sources: tuple[Source, ...]
    """Every source of that kind, or a milder one, that reaches the sink. Equal tuples are one object."""
    site: int = NONE
    """If the sink is in a thin wrapper, the call of it that the witness passes."""


class _Query(NamedTuple):
    sources: list[Source]
    sinks: list[tuple[Rule, Endpoint]]
    barriers: Words


def find_flows(
    program: AnalysedProgram, graph: TaintGraph, rules: Iterable[Rule], sources: Collection[Source], guesses: Guesses
) -> Iterator[Flow]:
    ranks = list(SourceKind)
    doubtful = set(graph.doubtful.tolist())
    ranked = sorted(sources, key=lambda each: (ranks.index(each.kind), each.start in doubtful))
    is_relevant = graph.sdg.supergraph.between(_starts(ranked), _nodes(graph.sinks))
    functions, sinks = program.code.functions, [each for each in graph.sinks if is_relevant[each.node]]
    if not (groups := _queries(graph, rules, ranked, sinks, is_relevant)):
        return
    blocked = np.concatenate([each.barriers for queries in groups for each in queries])
    is_thin = functions.body_ends - functions.body_starts <= _THIN
    is_wrapped, ends = lookup(is_thin, graph.sdg.function, False), _nodes([*sinks, *(each.endpoint for each in ranked)])
    holders = graph.sdg.function[np.append(ends, _starts(ranked))]
    contexts = graph.dispatch.contexts(graph.sdg, is_relevant, holders)
    network = Network(graph.sdg.supergraph, is_relevant, blocked, guesses.doubts, program.device, contexts)
    for queries in groups:
        yield from _solve_alike(queries, partial(_solve, network, guesses, is_wrapped))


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


def _reaching(flows: list[Flow]) -> dict[int, SourceKind]:
    return {each.site: each.source.kind for each in flows}


def _solve(network: Network, guesses: Guesses, is_wrapped: Mask, query: _Query) -> list[list[Flow]]:
    """The flows into each sink."""
    sinks, initial = _nodes(sink for _, sink in query.sinks), [source_cost(each.kind) for each in query.sources]
    search = Search(network, query.barriers)
    routes = search.cheapest(_starts(query.sources), np.array(initial, np.uint32), guesses.of_kinds)
    reached = where(routes.costs(sinks) != NONE).tolist()
    entrances = [(sink, each) for sink in reached if is_wrapped[sinks[sink]] for each in search.entrances(sinks[sink])]
    ends = np.append(sinks, np.array([each.node for _, each in entrances], np.uint32))
    costs, witnesses = routes.costs(ends).tolist(), _Witnesses(search, routes, guesses, query.sources, ends)

    by_call, flows = defaultdict(list), [list[Flow]() for _ in query.sinks]
    for end, (sink, entrance) in enumerate(entrances, start=len(sinks)):
        if costs[end] != NONE:
            by_call[sink, entrance.site].append((end, entrance.steps))
    for (sink, site), ways in by_call.items():
        (rule, endpoint), (end, steps) = query.sinks[sink], min(ways, key=lambda way: costs[way[0]])
        source, witness, sources = witnesses.find(end, [each for each, _ in ways])
        flows[sink].append(Flow(rule, endpoint, source, witness + steps, sources, site))
    for sink in reached:
        (rule, endpoint), (source, witness, sources) = query.sinks[sink], witnesses.find(sink, [sink])
        if (sink, _open_call(witness)) not in by_call:
            flows[sink].append(Flow(rule, endpoint, source, witness, sources))
    return flows


class _Witnesses:
    """The sources must come with the most dangerous first."""

    def __init__(self, search: Search, routes: Routes, guesses: Guesses, sources: list[Source], ends: Words) -> None:
        self._search, self._routes, self._guesses, self._sources, self._ends = search, routes, guesses, sources, ends
        self._by_start, self._of_kind = {each.start: each for each in sources}, dict[SourceKind, Routes]()
        self._first = {each.kind: number for number, each in reversed(list(enumerate(sources)))}
        source, end = np.ascontiguousarray(routes.pairs(ends).T)
        self._reaching, self._shared = group(len(ends), end, source), dict[bytes, tuple[Source, ...]]()

    def find(self, end: int, alike: list[int]) -> tuple[Source, list[Step], tuple[Source, ...]]:
        """The source and the witness of an end, and the sources, no more dangerous, that reach any of `alike`."""
        kind = self._by_start[self._routes.start(self._ends.item(end))].kind
        if kind not in self._of_kind:
            starts = _starts(each for each in self._sources if each.kind is kind)
            self._of_kind[kind] = self._search.cheapest(starts, np.zeros_like(starts), self._guesses.of_paths)
        witness = self._of_kind[kind].witness(self._ends.item(end))
        numbers = distinct_values(np.concatenate(list(map(self._reaching.of, alike))))
        if (key := (numbers := numbers[numbers >= self._first[kind]]).tobytes()) not in self._shared:
            self._shared[key] = tuple(self._sources[each] for each in numbers.tolist())
        return self._by_start[witness[0].node], witness, self._shared[key]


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
    return [list(each.values()) for (_, applies), each in queries.items() if any(applies) and each]


def _barriers(graph: TaintGraph, rule: Rule, room: int | None) -> Words:
    """`room` is `None` for a sink of text. For a sink of numbers whose room is unknown, any limit is enough."""
    keys = {rule.id, TEXT_SINKS} if room is None else {rule.id}
    nodes = [each.nodes for each in graph.barriers if each.rules is None or keys & each.rules]
    small = graph.limits.row[:0] if room is None else graph.limits.row[graph.limits.limit <= (room or SOME_LIMIT)]
    return np.concatenate([*nodes, small])


def _starts(sources: Iterable[Source]) -> Words:
    return np.array([each.start for each in sources], np.uint32)


def _nodes(ends: Iterable[Endpoint]) -> Words:
    return np.array([end.node for end in ends], np.uint32)
