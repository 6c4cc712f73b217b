"""The part of a call graph that answers a question. Every format shows the same part."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from headrace.report.outcome import Outcome
from headrace.report.terminal import counted, place

if TYPE_CHECKING:
    from headrace.checks.call_graph import Call, CallGraph
    from headrace.checks.slices.line import Line
    from headrace.llvm.functions import Function


class Site(NamedTuple):
    call: Call
    callee_ids: tuple[int, ...]
    """Those of the call's targets that the question is about."""


@dataclass(frozen=True)
class Answer:
    question: Literal["callers", "callees", "path", "unreachable", "why"] | None
    headline: str
    subjects: list[int]
    """The functions that the question names."""
    functions: list[Function]
    """By id, or along the path. Both ends of every site are among them."""
    sites: list[Site]
    why: dict[Function, list[Line]] = field(default_factory=dict)
    """For each target, the lines that its address passes."""


@dataclass(frozen=True)
class CallReport:
    graph: CallGraph
    answer: Answer
    outcome: Outcome


def everything(graph: CallGraph) -> Answer:
    return Answer(None, "Call graph", [], graph.functions, [Site(call, call.callee_ids) for call in graph.calls])


def callers(graph: CallGraph, name: str) -> Answer:
    subjects, found = _ids(graph.find_all(name)), graph.callers(name)
    headline = f"{graph.labels[subjects[0]]} has {_count(graph, found, 'caller')}"
    return Answer("callers", headline, subjects, _joined(graph, subjects, found), _calls_to(graph.calls, subjects))


def callees(graph: CallGraph, name: str) -> Answer:
    subjects, found = _ids(graph.find_all(name)), graph.callees(name)
    label = graph.labels[subjects[0]]
    headline = f"{label} calls {_count(graph, found, 'function')}"
    if graph.functions[subjects[0]].external and not found:
        headline = f"{label} is external, so its code is not in the program"
    sites = [Site(call, call.callee_ids) for call in graph.calls if call.caller_id in subjects]
    return Answer("callees", headline, subjects, _joined(graph, subjects, found), sites)


def path(graph: CallGraph, start: str, end: str) -> Answer:
    """One site for each step, and a direct one if there is one, since that is the surest."""
    from headrace.checks.call_graph import find_path_end

    steps = graph.path(start, end, prefer_direct=True) or []
    ends = [steps[:1], steps[-1:]] if steps else [find_path_end(graph, name)[:1] for name in (start, end)]
    first, last = (graph.labels[found[0].id] if found else name for found, name in zip(ends, (start, end), strict=True))
    headline = f"{first} reaches {last} in {counted(len(steps) - 1, 'call')}"
    if not steps:
        reason = "" if all(ends) else f": the program never names {last if ends[0] else first}"
        headline = f"No chain of calls leads from {first} to {last}{reason}"
    made_by = defaultdict(list)
    for call in graph.calls:
        made_by[call.caller_id].append(call)
    sites = [
        min(_calls_to(made_by[caller.id], [callee.id]), key=lambda site: not is_direct(site.call))
        for caller, callee in pairwise(steps)
    ]
    return Answer("path", headline, _ids(ends[0] + ends[1]), steps, sites)


def why(graph: CallGraph, lines: list[Line], paths: dict[Function, list[Line]]) -> Answer:
    """`paths` are those of the calls on the `lines`."""
    places = {(each.file, each.line) for each in lines}
    sites = [Site(call, call.callee_ids) for call in graph.calls if (call.file, call.line) in places]
    subjects = sorted({site.call.caller_id for site in sites})
    where = place(lines[0].file, lines[0].line) + (f"-{lines[-1].line}" if lines[1:] else "")
    headline = f"{where} may call {_count(graph, list(paths), 'function')}"
    return Answer("why", headline, subjects, _joined(graph, subjects, list(paths)), sites, paths)


def unreachable(graph: CallGraph) -> Answer:
    """With the calls among them, which show what hangs together."""
    found = graph.unreachable()
    ids = set(_ids(found))
    headline = f"No entry reaches {_count(graph, found, 'function')}" if found else "Every function is reachable"
    sites = _calls_to((call for call in graph.calls if call.caller_id in ids), ids)
    return Answer("unreachable", headline, [], found, sites)


def is_direct(call: Call) -> bool:
    return not call.indirect and call.via is None


def _calls_to(calls: Iterable[Call], ids: Iterable[int]) -> list[Site]:
    wanted = set(ids)
    return [Site(call, tuple(sorted(kept))) for call in calls if (kept := wanted.intersection(call.callee_ids))]


def _ids(functions: Iterable[Function]) -> list[int]:
    return [function.id for function in functions]


def _joined(graph: CallGraph, subjects: list[int], found: list[Function]) -> list[Function]:
    return [graph.functions[each] for each in sorted({*subjects, *_ids(found)})]


def _count(graph: CallGraph, functions: list[Function], noun: str) -> str:
    """Copies of one function count once."""
    return counted(len({graph.labels[function.id] for function in functions}), noun)
