"""Indirect call sites and their targets, in the one form to which every call-graph tool's output is brought."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Site:
    file: str
    """Without its folder, which each tool writes differently."""
    line: int
    column: int
    targets: tuple[str, ...]
    """Names in the source, so one is repeated where static functions share it."""


@dataclass(frozen=True, order=True)
class Call:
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


def missed_calls(sites: Iterable[Site], observed: Iterable[Call]) -> list[Call]:
    # The calls in one expansion of a macro share a position, so their targets are pooled.
    targets: defaultdict[tuple[str, int, int], set[str]] = defaultdict(set)
    for site in sites:
        targets[site.file, site.line, site.column].update(site.targets)
    return [call for call in observed if call.callee not in targets[call.file, call.line, call.column]]
