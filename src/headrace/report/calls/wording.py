"""What several formats say in the same words."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.checks.call_graph import Call
    from headrace.report.calls.answers import CallReport


class Explanation(NamedTuple):
    cause: str
    cure: str


NO_TARGET = {
    "unreachable": Explanation(
        "no entry reaches the caller",
        "If the caller does run, name it with --entry, or make every exported function an entry with --library.",
    ),
    "external": Explanation(
        "the pointer comes from outside the program",
        "Add the code that sets it to the inputs, or describe the external function that supplies it with --models.",
    ),
    "never-set": Explanation(
        "no function's address reaches the pointer",
        "It may be a hook that stays null. If other code sets it, add that to the inputs, or name it with --entry. "
        "If it is stored as another type, use --no-type-filter.",
    ),
    "filtered": Explanation(
        "functions reach the pointer, but the type filter removed them all",
        "If the pointer changes its type with no cast, as in a union, use --no-type-filter.",
    ),
}
"""By the values of `NoTarget`."""

NO_PATH = "Its address comes from code outside the program."
UNKNOWN_EXTERNALS = "The worst is assumed of these, which can add false targets. Describe them with --models."


def manner(call: Call) -> str:
    """How a call reaches its targets; nothing if it is direct."""
    return f"via {call.via}" if call.via is not None else "through a pointer" if call.indirect else ""


def summary(report: CallReport) -> str:
    """Of the whole graph, whatever the question."""
    graph = report.graph
    sites = [call for call in graph.calls if call.via is None]
    targets = [len(call.callee_ids) for call in sites if call.indirect]
    defined = sum(not function.external for function in graph.functions)
    text = f"{counted(defined, 'function')}, {counted(len(sites), 'call')}, {len(targets):,} through a pointer"
    if targets:
        text += f" (mean targets {sum(targets) / len(targets):.1f}; {targets.count(0):,} with none)"
    if callbacks := len(graph.calls) - len(sites):
        text += f", {counted(callbacks, 'callback')}"
    return report.outcome.summary(text)
