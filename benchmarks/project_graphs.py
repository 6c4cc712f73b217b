"""Headrace's call graph of a project, and how it compares with the calls that a run made."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks.inputs.observed_entries import Entry
from headrace.llvm.mangling import source_name

_CLOSURE = re.compile(r"\{closure#\d+\}$|^core::ops::function::Fn")

Position = tuple[str, int, int]
"""Of a call: its caller's name, its line and its column."""


class Observed(NamedTuple):
    caller: str
    site: str
    callee: str
    is_direct: bool
    """Whether the graph has it as a plain call by name."""
    is_missed: bool


@dataclass(frozen=True)
class Graph:
    """The members of the JSON."""

    functions: list[dict[str, Any]]
    calls: list[dict[str, Any]]
    entries: list[int]
    unknown_externals: list[str]

    @staticmethod
    def read(text: str) -> "Graph":
        document = json.loads(text)
        return Graph(*(document[key] for key in ("functions", "calls", "entries", "unknown_externals")))

    def pointer_sites(self) -> list[dict[str, Any]]:
        return [call for call in self.calls if call["indirect"] and call["via"] is None]

    def pointer_targets(self) -> dict[Position, set[str]]:
        targets = defaultdict(set)
        for call in self.pointer_sites():
            targets[self.position(call)].update(self.targets(call))
        return dict(targets)

    def position(self, call: dict[str, Any]) -> Position:
        return name_of(self.functions[call["caller_id"]]["symbol"]), call["line"] or 0, call["column"] or 0

    def targets(self, call: dict[str, Any]) -> set[str]:
        return {name_of(self.functions[each]["symbol"]) for each in call["callee_ids"]}

    def methods(self, call: dict[str, Any]) -> set[str]:
        return {method_of(self.functions[each]["symbol"]) for each in call["callee_ids"]}

    def edge_counts(self) -> tuple[int, int]:
        """The pairs of caller and callee, and the guesses: those that only a function without a model calls back."""
        # `via` names a function of the standard library without its arguments.
        names = (source_name(each["symbol"]) for each in self.functions if each["external"])
        paths = {name.paths[0].lstrip("&") for name in names if name and name.text in self.unknown_externals}
        unknown = paths.union(self.unknown_externals)
        edges, sure = set(), set()
        for call in self.calls:
            pairs = [(call["caller_id"], callee) for callee in call["callee_ids"]]
            edges.update(pairs)
            sure.update(() if call["via"] in unknown else pairs)
        return len(edges), len(edges - sure)

    def compare(self, entries: Sequence[Entry]) -> Iterator[Observed]:
        """A caller with a body must have the edge. Any other's callee must be called from somewhere, or be an entry.

        The calls between two functions of the standard library, where the caller has no body, are left out.
        """
        names = [name_of(each["symbol"]) for each in self.functions]
        defined = {name for name, each in zip(names, self.functions, strict=True) if not each["external"]}
        library = {name for name, each in zip(names, self.functions, strict=True) if each["library"]}
        callees: defaultdict[str, set[str]] = defaultdict(set)
        direct = set()
        # At the sites that may call a precompiled function, the methods that the site itself may be calling.
        precompiled: defaultdict[Position, set[str]] = defaultdict(set)
        for call in self.calls:
            caller, targets = names[call["caller_id"]], self.targets(call)
            callees[caller] |= targets
            direct.update(() if call["indirect"] else ((caller, each) for each in targets))
            if call["via"] is None and any(each in library and each not in defined for each in targets):
                precompiled[self.position(call)] |= self.methods(call) if call["indirect"] else set()
        called = {names[each] for each in self.entries}.union(*callees.values())
        # Precompiled code has no hook, though the graph may have another instance of it, or of what it has inlined.
        hooked = {each.callee for each in entries}
        for site, symbol in entries:
            callee, frames = name_of(symbol), [name_of(frame.symbol) for frame in site]
            # rustc inlines some calls before there is bitcode, and LLVM others after: any frame may be the caller.
            callers = [each for each in frames if each in defined] if site and site[-1].symbol in hooked else []
            has_edge = any(callee in callees[each] for each in callers)
            # A precompiled function that ends with a jump leaves no frame, so its call seems to be its caller's.
            own = precompiled.get((frames[0], site[0].line, site[0].column)) if callers else None
            if has_edge or (callers and (own is None or method_of(symbol) in own)):
                is_missed = not has_edge
            elif callee in library or ((name := source_name(symbol)) and name.is_standard):
                continue
            else:
                is_missed = callee not in called
            place = site[0].place if site else "a shared library"
            is_direct = any((each, callee) in direct for each in callers)
            yield Observed((callers or frames or ["?"])[0], place, callee, is_direct, is_missed)


def name_of(symbol: str) -> str:
    """Unlike a symbol of Rust, it is the same in every build."""
    return name.text + name.parameters if (name := source_name(symbol)) else symbol


def method_of(symbol: str) -> str:
    """`Trait::method` for `<Type as Trait>::method`. Closures and their shims are all the same method."""
    path = name.paths[-1] if (name := source_name(symbol)) else symbol
    return "closure" if _CLOSURE.search(path) else path
