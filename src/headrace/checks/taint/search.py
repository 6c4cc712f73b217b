"""Finds the realisable paths from the sources of each rule to its sinks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from headrace.analysis.paths.flows import Flows
from headrace.analysis.paths.witnesses import Step
from headrace.checks.taint.binding import Endpoint
from headrace.checks.taint.effects import TEXT_SINKS
from headrace.checks.taint.graph import TaintGraph
from headrace.checks.taint.ranges import SOME_LIMIT
from headrace.checks.taint.rules import Rule
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import Mask, Words, mask_of
from headrace.ops.relations import group


class Flow(NamedTuple):
    """Input reaches a sink."""

    rule: Rule
    sink: Endpoint
    source: Endpoint
    """The nearest source, where the witness starts."""
    witness: list[Step]
    sources: list[Endpoint]
    """Every source that reaches the sink."""


class _Query(NamedTuple):
    sources: list[Endpoint]
    sinks: list[tuple[Rule, Endpoint]]
    barriers: Words


def find_flows(program: AnalysedProgram, graph: TaintGraph, rules: Iterable[Rule]) -> Iterator[Flow]:
    sources, sinks, count = graph.sources, graph.sinks, graph.sdg.supergraph.node_count
    is_relevant = graph.sdg.supergraph.between(_nodes(sources), _nodes(sinks), program.device)
    if not is_relevant.any():
        return
    supergraph = graph.sdg.supergraph.without_edges_into(~is_relevant)

    for query in _queries(graph, rules, sources, [each for each in sinks if is_relevant[each.node]], is_relevant):
        ends = _nodes(query.sources), _nodes(sink for _, sink in query.sinks)
        flows = Flows(supergraph, *ends, mask_of(query.barriers, count), program.device)
        source_at = {source.node: source for source in query.sources}
        source, sink = np.ascontiguousarray(flows.pairs().T)
        sources_of = group(len(query.sinks), sink, source)
        for index, witness in flows.witnesses.items():
            reaching = sources_of.values[sources_of.starts[index] : sources_of.starts[index + 1]].tolist()
            nearest = source_at[witness[0].node]
            yield Flow(*query.sinks[index], nearest, witness, [query.sources[each] for each in reaching])


def _queries(
    graph: TaintGraph, rules: Iterable[Rule], sources: list[Endpoint], sinks: list[Endpoint], is_relevant: Mask
) -> list[_Query]:
    """Sinks with the same sources and the same barriers are solved together, and so share their summaries."""
    queries: dict[tuple[tuple[bool, ...], bytes], _Query] = {}
    for rule, of_numbers in product(rules, (False, True)):
        by_room = defaultdict(list)
        for sink in sinks:
            if sink.entry.applies_to(rule.id) and sink.entry.is_number == of_numbers:
                by_room[sink.room if of_numbers else None].append((rule, sink))
        applies = tuple(source.entry.applies_to(rule.id) for source in sources)
        for room, alike in by_room.items():
            barriers = _barriers(graph, rule, room)
            barriers = barriers[is_relevant[barriers]]
            query = _Query(list(compress(sources, applies)), [], barriers)
            queries.setdefault((applies, barriers.tobytes()), query).sinks.extend(alike)
    return [query for query in queries.values() if query.sources]


def _barriers(graph: TaintGraph, rule: Rule, room: int | None) -> Words:
    """`room` is `None` for a sink of text. For a sink of numbers whose room is unknown, any limit is enough."""
    keys = {rule.id, TEXT_SINKS} if room is None else {rule.id}
    nodes = [each.nodes for each in graph.barriers if each.rules is None or keys & each.rules]
    small = graph.limits.row[:0] if room is None else graph.limits.row[graph.limits.limit <= (room or SOME_LIMIT)]
    return np.concatenate([*nodes, small])


def _nodes(ends: Iterable[Endpoint]) -> Words:
    return np.array([end.node for end in ends], np.uint32)
