"""Indirect call sites and their targets, in the one form to which every call-graph tool's output is brought."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import Process


@dataclass(frozen=True)
class Site:
    file: str
    """Without its folder, which each tool writes differently."""
    line: int
    column: int
    targets: tuple[str, ...]
    """Names in the source, so one is repeated where static functions share it."""


class Call(NamedTuple):
    file: str
    line: int
    column: int
    caller: str
    callee: str


@dataclass(frozen=True)
class Resolution:
    sites: list[Site]
    seconds: float | None = None
    peak_megabytes: int | None = None

    @property
    def target_counts(self) -> list[int]:
        return [len(site.targets) for site in self.sites]


def read_call_graph(process: Process) -> Resolution:
    """From a run of `headrace callgraph`."""
    sites = [
        Site(Path(call["file"]).name, call["line"], call["column"], tuple(call["callees"]))
        for call in json.loads(process.output)["calls"]
        if call["indirect"] and call["via"] is None
    ]
    return Resolution(sites, process.seconds, process.peak_megabytes)


def missed_calls(sites: Iterable[Site], observed: Iterable[Call]) -> list[Call]:
    # The calls in one expansion of a macro share a position, so their targets are pooled.
    targets: defaultdict[tuple[str, int, int], set[str]] = defaultdict(set)
    for site in sites:
        targets[site.file, site.line, site.column].update(site.targets)
    return [call for call in observed if call.callee not in targets[call.file, call.line, call.column]]
