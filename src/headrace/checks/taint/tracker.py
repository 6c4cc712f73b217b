"""Builds the supergraph of tainted data, and asks it each rule's question."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, product

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.flows import Flows
from headrace.analysis.paths.supergraph import between
from headrace.checks.taint.binding import Binder
from headrace.checks.taint.checks import Checks
from headrace.checks.taint.decoding import Decoding
from headrace.checks.taint.effects import Effects
from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.findings import Finding, Narrator
from headrace.checks.taint.followers import Followers
from headrace.checks.taint.provenance import follow_addresses, without_stray_reads
from headrace.checks.taint.rules import Entry, Rule, RuleSet, Selector
from headrace.checks.taint.stray_calls import are_stray
from headrace.checks.taint.strings import data_operands, end_strings
from headrace.llvm.code import Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import AccessLog
from headrace.memory.dependence.externals import Sites, external_sites, sites_of
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.sdg import build_graph
from headrace.memory.dependence.statements import (
    add_calls,
    add_loads_and_stores,
    add_operations,
)
from headrace.memory.effects import without_result
from headrace.memory.models import Models
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import group

_MOST_TARGETS = 8
"""A call with more targets than this is unlikely to go to a given one."""


@dataclass(frozen=True)
class _End:
    """A source or a sink."""

    node: int
    row: int
    name: str
    """Of the function or variable."""
    entry: Entry
    callee: int = NONE
    room: int = 0
    """Of the buffer that a sink fills, or 0 if that is unknown."""


class Tracker:
    def __init__(
        self,
        binder: Binder,
        regions: Regions,
        calls: Calls,
        models: Models,
        rules: RuleSet,
        device: hr.Device,
        *,
        by_member: bool,
    ) -> None:
        self._listing, self._rules, self._device = binder.listing, rules, device
        self._regions, self._uses, self._calls = regions, regions.uses, calls
        self._builder, self._accesses = builder, accesses = GraphBuilder(regions.uses), AccessLog()
        expressions, decoding = Expressions(self._uses), Decoding(self._uses)
        self._binder, self._checks = binder, Checks(self._uses, expressions, models, device)
        add_operations(builder, self._uses, data_operands(self._uses, decoding))
        add_loads_and_stores(builder, accesses, regions)
        follow_addresses(builder, self._uses)
        add_calls(builder, accesses, regions, calls)
        self._follow_models(models)
        end_strings(builder, accesses, regions, calls)

        self._effects = effects = Effects(
            builder, accesses, regions, list(rules.rules.values()), self._checks, expressions, decoding
        )
        effects.add_distances(expressions)
        for entry, sites in self._sites(rules.propagators):
            effects.add_propagator(sites, entry)
        for entry, sites in self._sites(rules.sanitizers):
            effects.add_sanitizer(sites, entry)
        self._sources: list[_End] = []
        for entry, sites in self._sites(rules.sources):
            if entry.is_built_in and "mmap" in entry.functions:
                sites = sites[_map_files(sites)]
            if any(each.kind != "parameter" for each in entry.outputs):
                self._sources += self._ends(sites, entry, effects.add_source(sites, entry))
        entering = defaultdict(list)
        for end in self._sources:
            entering[end.row].append(end.node)
        self._sinks: list[_End] = []
        for entry, sites in self._sites(rules.sinks):
            nodes, rooms = effects.add_sink(sites, entry, entering)
            ends = zip(self._ends(sites, entry, nodes), rooms.tolist(), strict=True)
            self._sinks += [replace(end, room=room) for end, room in ends]
        for entry in rules.sources:
            self._sources += [*self._parameters(entry), *self._variables(entry)]
        self._sdg = build_graph(builder, accesses, regions, calls, device, by_member=by_member)
        if len(self._sdg.field_nodes):
            self._sources, self._sinks = self._without_stray(self._sources), self._without_stray(self._sinks)
        graph = self._sdg.supergraph
        _, kept = between(graph, _nodes(self._sources), _nodes(self._sinks), None, self._device)
        self._matters = mask_of(kept, graph.node_count)
        """The nodes on any path from a source to a sink."""
        self._graph = without_stray_reads(regions, self._sdg, np.stack(effects.readers.rows), self._matters, device)

    def _without_stray(self, ends: list[_End]) -> list[_End]:
        calls = [end for end in ends if end.callee != NONE]
        columns = np.array([(end.row, end.callee) for end in calls], np.uint32).reshape(-1, 2).T
        stray = {end.node for end in compress(calls, are_stray(self._uses, *columns))}
        return [end for end in ends if end.node not in stray]

    def _follow_models(self, models: Models) -> None:
        """A propagator that names the result says all that reaches it."""
        entries = (each for each in self._rules.propagators if Selector("result") in each.outputs)
        described = [function for entry in entries for function in self._binder.functions(entry)]
        is_described = mask_of(np.array(described, np.uint32), len(self._uses.code.functions))
        followers = Followers(self._builder)
        for model, sites in external_sites(self._builder, self._accesses, self._regions, self._calls, models):
            has_rule = is_described[sites.callees] & sites.is_certain
            followers.add(sites[~has_rule], model)
            if has_rule.any():
                followers.add(sites[has_rule], without_result(model or ()))

    def _sites(self, entries: list[Entry]) -> Iterator[tuple[Entry, Sites]]:
        for entry, functions in self._binder.bind(entries):
            sites = sites_of(self._builder, self._accesses, self._regions, self._calls, functions)
            yield entry, sites[~self._binder.is_wrapper[self._uses.values.function[sites.rows]]]

    def _ends(self, sites: Sites, entry: Entry, nodes: Words) -> list[_End]:
        columns = zip(nodes.tolist(), sites.rows.tolist(), sites.callees.tolist(), strict=True)
        return [_End(node, row, self._binder.name(callee), entry, callee) for node, row, callee in columns]

    def _parameters(self, entry: Entry) -> Iterator[_End]:
        functions = self._uses.code.functions
        for function in self._binder.functions(entry):
            count = int(functions.parameter_count[function]) if functions.is_defined[function] else 0
            for selector in (each for each in entry.outputs if each.kind == "parameter"):
                for position in range(count)[selector.position : None if selector.is_onward else selector.position + 1]:
                    node = int(functions.body_starts[function]) + position
                    yield _End(node, int(functions.value[function]), self._binder.name(function), entry)

    def _variables(self, entry: Entry) -> Iterator[_End]:
        """Each use of a global variable, by a load or by its address, is a source."""
        if not entry.variables:
            return
        uses, values, names = self._uses, self._uses.values, self._listing.code.names
        is_wanted = np.array([*(name in entry.variables for name in names), False])
        is_source = (values.op == Op.GLOBAL) & is_wanted.take(values.name, mode="clip")
        slots = np.flatnonzero(values.block[uses.user] != NONE)
        bases = uses.places(uses.used[slots]).base
        is_read = is_source[bases] & ~(uses.is_first & (uses.user_op == Op.STORE))[slots]
        for slot, base in zip(slots[is_read].tolist(), bases[is_read].tolist(), strict=True):
            row, name = int(uses.user[slot]), names[values.name[base]]
            if values.op[row] != Op.CALL:
                yield _End(row, row, name, entry)
            else:
                node = self._builder.statement_nodes(np.array([row], np.uint32))
                self._effects.fill(node, uses.used[[slot]])
                yield _End(int(node[0]), row, name, entry)

    def findings(self) -> list[Finding]:
        # Rules with the same sources and the same stops share their summaries.
        alike: dict[tuple[tuple[bool, ...], bytes], list[tuple[Rule, _End]]] = defaultdict(list)
        for rule, numbers in product(self._rules.rules.values(), (False, True)):
            sources = tuple(end.entry.applies_to(rule.id) for end in self._sources)
            by_room = defaultdict(list)
            for end in self._sinks:
                if end.entry.applies_to(rule.id) and end.entry.is_number == numbers and self._matters[end.node]:
                    by_room[end.room if numbers else None].append((rule, end))
            for room, sinks in by_room.items():
                stops = self._effects.stops(rule.id, numbers=numbers)
                stops = stops if room is None else np.concatenate([stops, self._checks.within(room)])
                alike[sources, stops[self._matters[stops]].tobytes()] += sinks
        found = [
            finding
            for (applies, stops), sinks in alike.items()
            if any(applies)
            for finding in self._solve(list(compress(self._sources, applies)), sinks, np.frombuffer(stops, np.uint32))
        ]
        found.sort(key=_order)
        # A macro, or a `static` function of a header, puts several calls in one place.
        first: dict[object, Finding] = {}
        for number, each in enumerate(found):
            first.setdefault((each.rule, each.file, each.line, each.column) if each.line else number, each)
        return list(first.values())

    @cached_property
    def _uninformative(self) -> list[Mask]:
        """A path should avoid calls with many targets and the crowd, or at least show how the input got into that."""
        if not len(self._sdg.field_nodes):
            return []
        is_pool, (source, target) = mask_of(self._sdg.field_nodes, self._graph.node_count), self._graph._jumps
        is_abrupt = mask_of(source[is_pool[target]], len(is_pool)) & mask_of(_nodes(self._sources), len(is_pool))
        calls = self._calls
        vague = calls.row[(calls.callees.counts > _MOST_TARGETS) & (calls.row != NONE)]
        is_vague = mask_of(vague, len(self._uses.values) + 1).take(self._sdg.row, mode="clip")
        is_vague[_nodes([*self._sources, *self._sinks])] = False
        return [is_vague | is_pool, is_vague | is_abrupt]

    def _solve(self, sources: list[_End], sinks: list[tuple[Rule, _End]], stops: Words) -> Iterator[Finding]:
        blocked = mask_of(stops, self._graph.node_count)
        ends = _nodes(sources), _nodes(end for _, end in sinks)
        flows = Flows(self._graph, *ends, blocked, self._device, self._uninformative)
        narrator = Narrator(self._listing, self._sdg, self._calls, self._binder)
        told = [narrator.at(end.row, f"{_origin(end)} enters here") for end in sources]
        by_node = {end.node: index for index, end in enumerate(sources)}
        reached_from = group(len(sinks), *np.ascontiguousarray(flows.pairs().T[::-1]))
        for index, witness in flows.witnesses.items():
            (rule, sink), source = sinks[index], by_node[witness[0].node]
            others = reached_from.values[reached_from.starts[index] : reached_from.starts[index + 1]].tolist()
            reaching = tuple(dict.fromkeys(told[each] for each in others))
            becomes = f"{rule.message} in `{sink.name}`"
            path = narrator.path(witness, told[source], f"reaches {becomes}")
            last, message = path[-1], f"{_origin(sources[source])} reaches {becomes}"
            place = last.function or "", last.file, last.line, last.column
            yield Finding(rule.id, rule.cwe, *place, message, sink.name, path, reaching)


def _nodes(ends: Iterable[_End]) -> Words:
    return np.array([end.node for end in ends], np.uint32)


def _map_files(sites: Sites) -> Mask:
    """For calls of `mmap`. Memory that is mapped from no file has a constant for its descriptor."""
    descriptors = sites.uses.argument(sites.rows, 4)
    is_file: Mask = (descriptors != NONE) & (sites.uses.values.op.take(descriptors, mode="clip") != Op.INTEGER)
    return is_file


def _order(finding: Finding) -> tuple[str, int, int, str, str, int]:
    return finding.file or "", finding.line or 0, finding.column or 0, finding.function, finding.rule, len(finding.path)


def _origin(source: _End) -> str:
    named = f"`{source.name}`"
    return f"input from {source.entry.message} ({named})" if source.entry.message else f"input from {named}"
