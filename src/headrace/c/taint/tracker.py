"""Builds the supergraph of tainted data, and asks it each rule's question."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.flows import Flows
from headrace.c.code import Kind, Op
from headrace.c.dependence.externals import Sites, external_sites, sites_of
from headrace.c.dependence.network import Moment, Network, Touch
from headrace.c.dependence.statements import Statements
from headrace.c.listing import Listing
from headrace.c.models import Models, spellings
from headrace.c.taint.effects import Followers, read, sanitize, write
from headrace.c.taint.findings import Finding, Narrator, PathStep
from headrace.c.taint.rules import Entry, Rule, RuleSet
from headrace.c.uses import Uses
from headrace.ops.arrays import Mask, Words, mask_of, where


@dataclass(frozen=True)
class _End:
    """A source or a sink."""

    node: int
    row: int
    function: str
    entry: Entry


def _is_data(uses: Uses) -> Mask:
    """An index or a condition only chooses, and a tainted pointer says nothing of what is stored through it."""
    op, is_first = uses.user_op, uses.is_first
    chooses = (op == Op.ADDRESS) & ~is_first | np.isin(op, (Op.COMPARE, Op.BRANCH, Op.LOCAL))
    is_data: Mask = ~chooses & ~(is_first & np.isin(op, (Op.SELECT, Op.STORE, Op.EXCHANGE, Op.COMPARE_EXCHANGE)))
    return is_data


class Tracker:
    def __init__(
        self, listing: Listing, network: Network, models: Models, rules: RuleSet, device: hr.Device, *, by_member: bool
    ) -> None:
        self._listing, self._network, self._rules, self._device = listing, network, rules, device
        self._named: dict[str, list[int]] = defaultdict(list)
        listed = {
            name
            for entries in vars(rules).values()
            if isinstance(entries, list)
            for each in entries
            for name in each.functions
        }
        for function, symbol in enumerate(network.functions.symbols):
            # A fortified function with rules of its own has its arguments in other places.
            if name := next((name for name in spellings(symbol) if name in listed), None):
                self._named[name].append(function)

        self._statements = Statements(network, _is_data(network.uses))
        self._statements.add_calls()
        followers = Followers(network)
        for model, sites in external_sites(self._statements, models):
            followers.add(sites, model)
        self._end_strings()
        for entry, sites in self._sites(rules.propagators):
            write(sites, entry, self._reading(sites, entry))
        self._sources = [end for entry, sites in self._sites(rules.sources) for end in self._add_source(sites, entry)]
        self._sources += [end for entry in rules.sources for end in self._parameters(entry)]
        self._sinks = [
            end
            for entry, sites in self._sites(rules.sinks)
            for end in self._ends(sites, entry, self._reading(sites, entry))
        ]
        self._sanitizers = [(entry, sanitize(sites, entry)) for entry, sites in self._sites(rules.sanitizers)]
        self._built = network.build(by_member=by_member)

    def _functions(self, entry: Entry) -> Words:
        return np.array([function for name in entry.functions for function in self._named.get(name, ())], np.uint32)

    def _sites(self, entries: list[Entry]) -> Iterator[tuple[Entry, Sites]]:
        for entry in entries:
            if len(functions := self._functions(entry)):
                yield entry, sites_of(self._statements, functions)

    def _reading(self, sites: Sites, entry: Entry) -> Words:
        nodes = self._network.statements(sites.rows)
        for selector in entry.inputs:
            read(sites, selector, nodes)
        return nodes

    def _ends(self, sites: Sites, entry: Entry, nodes: Words) -> list[_End]:
        symbols, rows = (
            self._network.functions.symbols,
            zip(nodes.tolist(), sites.rows.tolist(), sites.callees, strict=True),
        )
        return [_End(node, row, _plain(symbols[callee], entry), entry) for node, row, callee in rows]

    def _add_source(self, sites: Sites, entry: Entry) -> list[_End]:
        write(sites, entry, nodes := self._network.statements(sites.rows))
        return self._ends(sites, entry, nodes) if any(each.kind != "parameter" for each in entry.outputs) else []

    def _parameters(self, entry: Entry) -> Iterator[_End]:
        functions = self._network.functions
        for function in self._functions(entry).tolist():
            count = int(functions.parameter_count[function]) if functions.is_defined[function] else 0
            for selector in (each for each in entry.outputs if each.kind == "parameter"):
                for position in range(count)[selector.position : None if selector.is_onward else selector.position + 1]:
                    node = int(functions.body_starts[function]) + position
                    yield _End(node, int(functions.value[function]), functions.symbols[function], entry)

    def _end_strings(self) -> None:
        """`text[0] = 0` empties a string."""
        network, values = self._network, self._network.values
        rows = values.having(Op.STORE)
        stored, addresses = values.operand(rows, 1), values.operand(rows, 0)
        is_end = (values.op[stored] == Op.INTEGER) & (values.number[stored] == 0) & (values.size[stored] == 1)
        is_end &= ~network.uses.is_variable[addresses] & (values.kind[stored] == Kind.INTEGER)
        network.touch(Touch.CLEAN, rows[is_end], network.regions.spots(addresses[is_end]), 1, Moment.AFTER)

    def findings(self) -> list[Finding]:
        # Rules with the same sources and sanitisers share their summaries.
        alike: dict[tuple[bool, ...], list[Rule]] = defaultdict(list)
        for rule in self._rules.rules.values():
            alike[tuple(each.applies_to(rule.id) for each in (*self._rules.sources, *self._rules.sanitizers))].append(
                rule
            )
        found = [finding for rules in alike.values() for finding in self._solve(rules)]
        found.sort(
            key=lambda each: (
                each.file or "",
                each.line or 0,
                each.column or 0,
                each.function,
                each.rule,
                len(each.path),
            )
        )
        # A macro, or a `static` function of a header, puts several calls in one place.
        first: dict[object, Finding] = {}
        for number, each in enumerate(found):
            first.setdefault((each.rule, each.file, each.line, each.column) if each.line else number, each)
        return list(first.values())

    def _solve(self, rules: list[Rule]) -> Iterator[Finding]:
        sources = [end for end in self._sources if end.entry.applies_to(rules[0].id)]
        sinks = [end for end in self._sinks if any(end.entry.applies_to(rule.id) for rule in rules)]
        if not sources or not sinks:
            return
        cleaning = [nodes for entry, nodes in self._sanitizers if entry.applies_to(rules[0].id)]
        blocked = mask_of(np.concatenate([np.empty(0, np.uint32), *cleaning]), len(self._built.row))
        starts, ends = (np.array([end.node for end in each], np.uint32) for each in (sources, sinks))
        flows = Flows(self._built.graph, starts, ends, blocked, self._device)

        narrator = Narrator(self._listing, self._built, self._network.calls)
        told = [narrator.at(end.row, f"{_origin(end)} enters here") for end in sources]
        by_node = {end.node: index for index, end in enumerate(sources)}
        pairs = flows.pairs()
        for index, witness in flows.witnesses.items():
            sink, source = sinks[index], by_node[witness[0].node]
            reaching: tuple[PathStep, ...] = tuple(
                dict.fromkeys(told[each] for each in pairs[where(pairs[:, 1] == index), 0])
            )
            for rule in (rule for rule in rules if sink.entry.applies_to(rule.id)):
                becomes = f"{rule.message} in `{sink.function}`"
                path = narrator.path(witness, told[source], f"reaches {becomes}")
                last, message = path[-1], f"{_origin(sources[source])} reaches {becomes}"
                yield Finding(
                    rule.id,
                    rule.cwe,
                    last.function or "",
                    last.file,
                    last.line,
                    last.column,
                    message,
                    sink.function,
                    path,
                    reaching,
                )


def _plain(symbol: str, entry: Entry) -> str:
    """The name that the source is likely to use."""
    if symbol.startswith("llvm."):
        return symbol.split(".")[1]
    return symbol if symbol in entry.functions and not symbol.startswith("__") else spellings(symbol)[-1]


def _origin(source: _End) -> str:
    named = f"`{source.function}`"
    return f"input from {source.entry.message} ({named})" if source.entry.message else f"input from {named}"
