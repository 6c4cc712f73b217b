"""A call graph for a terminal. Errors and warnings are for another stream.

What needs attention comes last, where it stays on the screen however long the listing is.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from headrace.report.calls.answers import CallReport, Site, is_direct
from headrace.report.calls.wording import NO_PATH, NO_TARGET, UNKNOWN_EXTERNALS, manner, summary
from headrace.report.sources import Sources
from headrace.report.terminal import counted, on_one_line, place

if TYPE_CHECKING:
    from headrace.checks.call_graph import Call, CallGraph

_MOST_NAMES = 12
"""Of a pointer's targets in the full listing, and of the entries. `--callees` and JSON have them all."""
_LONG_LISTING = 100


def render(report: CallReport) -> str:
    graph, answer = report.graph, report.answer
    ending = [summary(report)]
    match answer.question:
        case None:
            listing = _listing(graph, answer.sites)
            sections = [listing, *_without_target(graph, answer.sites), _unknown_externals(graph)]
            ending.insert(0, _entries(graph))
            if len(listing) > _LONG_LISTING:
                ending.append(
                    "To see less, use --callers, --callees, --path or --unreachable; to browse, --format html."
                )
        case "unreachable":
            sections = [[answer.headline, *_unreachable(report)]]
            ending.insert(0, _entries(graph))
        case _:
            lines = dict.fromkeys(_site(graph, site) for site in answer.sites)
            sections = [[answer.headline, *lines], *_why(report), *_without_target(graph, answer.sites)]
    return "\n".join("".join(on_one_line(line) + "\n" for line in lines) for lines in [*sections, ending] if lines)


def _listing(graph: CallGraph, sites: list[Site]) -> list[str]:
    """A line for each function with its direct callees, and below it one for each of its other calls."""
    direct: dict[int, list[int]] = defaultdict(list)
    others: dict[int, list[str]] = defaultdict(list)
    for call, callee_ids in sites:
        if is_direct(call):
            direct[call.caller_id] += callee_ids
        else:
            others[call.caller_id].append(f"  {_place(call)}  {manner(call)} -> {_targets(graph, call, _MOST_NAMES)}")
    defined = [each for each in graph.functions if not each.external or each.id in others]
    blocks = []
    for function in sorted(defined, key=lambda each: (each.file or "", each.line or 0)):
        where = f" ({place(function.file, function.line)})" if function.file else ""
        calls = f" -> {_names(graph, direct[function.id])}" if direct[function.id] else ""
        blocks.append((f"{function.name}{where}{calls}", *others[function.id]))
    # The copies of a header's function mostly read the same.
    return [line for block in dict.fromkeys(blocks) for line in block]


def _site(graph: CallGraph, site: Site) -> str:
    call, callee_ids = site
    notes, targets = manner(call), _targets(graph, call)
    if len(callee_ids) < len(call.callee_ids):
        notes, targets = f"{notes}, {len(callee_ids)} of {len(call.callee_ids):,} targets", _names(graph, callee_ids)
    return f"  {_place(call)}  {graph.labels[call.caller_id]} -> {targets}" + (f"  [{notes}]" if notes else "")


def _why(report: CallReport) -> list[list[str]]:
    sources, sections = Sources(), []
    for function, path in report.answer.why.items():
        places = [place(each.file, each.line) for each in path]
        texts = [(sources.line(each.file, each.line) or "").strip().expandtabs(1) for each in path]
        width = max(map(len, places), default=0)
        steps = [f"  {where:<{width}}  {text}".rstrip() for where, text in zip(places, texts, strict=True)]
        sections.append([report.graph.labels[function.id], *(steps or [f"  {NO_PATH}"])])
    return sections


def _place(call: Call) -> str:
    return place(call.file, call.line, call.column) or "(no line)"


def _names(graph: CallGraph, ids: Iterable[int], most: int | None = None) -> str:
    names = list(dict.fromkeys(graph.labels[each] for each in ids))
    shown = names[:most]
    return ", ".join(shown) + (f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else "")


def _targets(graph: CallGraph, call: Call, most: int | None = None) -> str:
    if not call.callee_ids:
        return f"no target: {NO_TARGET[call.no_target].cause}" if call.no_target else "no target"
    return _names(graph, call.callee_ids, most) + (", or external code" if call.may_be_external else "")


def _without_target(graph: CallGraph, sites: list[Site]) -> list[list[str]]:
    sections = []
    empty = sorted((call for call, _ in sites if call.no_target), key=lambda call: (call.file or "", call.line or 0))
    for reason, (cause, cure) in NO_TARGET.items():
        calls = [call for call in empty if call.no_target == reason]
        if lines := dict.fromkeys(f"  {_place(call)}  in {graph.labels[call.caller_id]}" for call in calls):
            sections.append([f"{counted(len(lines), 'call')} with no target, because {cause}:", *lines, f"  {cure}"])
    return sections


def _unknown_externals(graph: CallGraph) -> list[str]:
    if not (names := graph.unknown_externals):
        return []
    return [f"{counted(len(names), 'external function')} with no model: {', '.join(names)}", f"  {UNKNOWN_EXTERNALS}"]


def _unreachable(report: CallReport) -> list[str]:
    graph, found = report.graph, report.answer.functions
    ids = {function.id for function in found}
    reached = {label for each, label in enumerate(graph.labels) if each not in ids}
    lines = (
        f"  {place(each.file, each.line) or '(no line)'}  {each.name}"
        + ("  [another unit's copy is reached]" if graph.labels[each.id] in reached else "")
        for each in sorted(found, key=lambda each: (each.file or "", each.line or 0))
    )
    return list(dict.fromkeys(lines))


def _entries(graph: CallGraph) -> str:
    main_first = sorted(graph.entries, key=lambda each: graph.functions[each].name != "main")
    return f"Entries: {_names(graph, main_first, _MOST_NAMES) or 'none'}"
