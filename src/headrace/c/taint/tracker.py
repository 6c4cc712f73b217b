"""Builds the supergraph of tainted data, and asks it each rule's question."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, product

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.flows import Flows
from headrace.c.code import Op
from headrace.c.dependence.externals import Sites, external_sites, sites_of
from headrace.c.dependence.network import Network
from headrace.c.dependence.statements import Statements
from headrace.c.listing import Listing
from headrace.c.models import Models
from headrace.c.taint.binding import Binder
from headrace.c.taint.effects import Effects
from headrace.c.taint.findings import Finding, Narrator
from headrace.c.taint.followers import Followers
from headrace.c.taint.provenance import follow_addresses, without_stray_reads
from headrace.c.taint.rules import Entry, Rule, RuleSet, Selector
from headrace.c.taint.strings import data_operands, end_strings
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import group


@dataclass(frozen=True)
class _End:
    """A source or a sink."""

    node: int
    row: int
    name: str
    """Of the function or variable."""
    entry: Entry


class Tracker:
    def __init__(
        self, listing: Listing, network: Network, models: Models, rules: RuleSet, device: hr.Device, *, by_member: bool
    ) -> None:
        self._listing, self._network, self._rules, self._device = listing, network, rules, device
        self._binder = Binder(listing, models)
        self._statements = Statements(network, data_operands(network.uses))
        follow_addresses(self._statements)
        self._statements.add_calls()
        self._follow_models(models)
        end_strings(self._statements)

        self._effects = effects = Effects(network, list(rules.rules.values()))
        for entry, sites in self._sites(rules.propagators):
            effects.add_propagator(sites, entry)
        for entry, sites in self._sites(rules.sanitizers):
            effects.add_sanitizer(sites, entry)
        self._sources: list[_End] = []
        for entry, sites in self._sites(rules.sources):
            if any(each.kind != "parameter" for each in entry.outputs):
                self._sources += self._ends(sites, entry, effects.add_source(sites, entry))
        entering = defaultdict(list)
        for end in self._sources:
            entering[end.row].append(end.node)
        self._sinks: list[_End] = []
        for entry, sites in self._sites(rules.sinks):
            self._sinks += self._ends(sites, entry, effects.add_sink(sites, entry, entering))
        for entry in rules.sources:
            self._sources += [*self._parameters(entry), *self._variables(entry)]
        self._built = network.build(by_member=by_member)
        ends = _nodes(self._sources), _nodes(self._sinks)
        self._graph = without_stray_reads(network, self._built, effects.readers.rows, *ends)

    def _follow_models(self, models: Models) -> None:
        """A propagator that names the result says all that reaches it."""
        entries = (each for each in self._rules.propagators if Selector("result") in each.outputs)
        described = [function for entry in entries for function in self._binder.functions(entry)]
        is_described = mask_of(np.array(described, np.uint32), len(self._network.functions))
        followers = Followers(self._network)
        for model, sites in external_sites(self._statements, models):
            has_rule = is_described[sites.callees] & sites.is_certain
            followers.add(_some(sites, ~has_rule), model)
            if has_rule.any():
                followers.add(_some(sites, has_rule), tuple(each for each in model or () if each.operator != "result"))

    def _sites(self, entries: list[Entry]) -> Iterator[tuple[Entry, Sites]]:
        for entry, functions in self._binder.bind(entries):
            sites = sites_of(self._statements, functions)
            yield entry, _some(sites, ~self._binder.is_wrapper[self._network.values.function[sites.rows]])

    def _ends(self, sites: Sites, entry: Entry, nodes: Words) -> list[_End]:
        columns = zip(nodes.tolist(), sites.rows.tolist(), sites.callees.tolist(), strict=True)
        return [_End(node, row, self._binder.name(callee), entry) for node, row, callee in columns]

    def _parameters(self, entry: Entry) -> Iterator[_End]:
        functions = self._network.functions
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
        uses, values, names = self._network.uses, self._network.values, self._listing.code.names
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
                node = self._network.statements(np.array([row], np.uint32))
                self._effects.fill(node, uses.used[[slot]])
                yield _End(int(node[0]), row, name, entry)

    def findings(self) -> list[Finding]:
        # Rules with the same sources and the same stops share their summaries.
        alike: dict[tuple[tuple[bool, ...], bytes], list[tuple[Rule, _End]]] = defaultdict(list)
        for rule, numbers in product(self._rules.rules.values(), (False, True)):
            sources = tuple(end.entry.applies_to(rule.id) for end in self._sources)
            alike[sources, self._effects.stops(rule.id, numbers=numbers).tobytes()] += [
                (rule, end) for end in self._sinks if end.entry.applies_to(rule.id) and end.entry.is_number == numbers
            ]
        found = [
            finding
            for (applies, stops), sinks in alike.items()
            if sinks and any(applies)
            for finding in self._solve(list(compress(self._sources, applies)), sinks, np.frombuffer(stops, np.uint32))
        ]
        found.sort(key=_order)
        # A macro, or a `static` function of a header, puts several calls in one place.
        first: dict[object, Finding] = {}
        for number, each in enumerate(found):
            first.setdefault((each.rule, each.file, each.line, each.column) if each.line else number, each)
        return list(first.values())

    def _solve(self, sources: list[_End], sinks: list[tuple[Rule, _End]], stops: Words) -> Iterator[Finding]:
        blocked = mask_of(stops, self._graph.node_count)
        flows = Flows(self._graph, _nodes(sources), _nodes(end for _, end in sinks), blocked, self._device)
        narrator = Narrator(self._listing, self._built, self._network.calls, self._binder)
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


def _some(sites: Sites, chosen: Mask) -> Sites:
    return Sites(sites.statements, sites.rows[chosen], sites.callees[chosen], sites.is_certain[chosen])


def _order(finding: Finding) -> tuple[str, int, int, str, str, int]:
    return finding.file or "", finding.line or 0, finding.column or 0, finding.function, finding.rule, len(finding.path)


def _origin(source: _End) -> str:
    named = f"`{source.name}`"
    return f"input from {source.entry.message} ({named})" if source.entry.message else f"input from {named}"
