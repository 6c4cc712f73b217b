"""A call graph for Graphviz. An edge is solid if direct, dashed through a pointer, and dotted for a callback."""

from headrace.escaping import quoted
from headrace.report.calls.answers import CallReport
from headrace.report.calls.wording import NO_PATH, NO_TARGET, manner
from headrace.report.terminal import place


def render(report: CallReport) -> str:
    graph, answer = report.graph, report.answer
    title = f"Incomplete: {answer.headline}" if report.outcome.errors else answer.headline
    lines = [
        f'graph [label={quoted(title)}, labelloc=t, rankdir=LR, fontname="Helvetica"]',
        'node [shape=box, style=rounded, fontname="Helvetica"]',
        'edge [fontname="Helvetica", fontsize=10]',
    ]
    entries = set(graph.entries)
    for function in answer.functions:
        attributes = [f"label={quoted(graph.labels[function.id])}"]
        if function.file:
            attributes.append(f"tooltip={quoted(place(function.file, function.line))}")
        if function.external:
            attributes.append("color=gray60, fontcolor=gray40")
        if function.id in entries:
            attributes.append("peripheries=2")
        if function.id in answer.subjects:
            attributes.append('style="rounded,filled", fillcolor=lightblue')
        lines.append(f"f{function.id} [{', '.join(attributes)}]")

    for call, callee_ids in answer.sites:
        style = " [style=dashed]" if call.indirect else ""
        if call.via is not None:
            style = f" [style=dotted, label={quoted(manner(call))}]"
        lines += [f"f{call.caller_id} -> f{each}{style}" for each in callee_ids]
        note = "external code" if call.may_be_external and callee_ids == call.callee_ids else None
        if call.no_target:
            note = f"no target:\n{NO_TARGET[call.no_target].cause}"
        if note:
            node = f'"f{call.caller_id} {call.no_target or "outside"}"'
            lines.append(f'{node} [label={quoted(note)}, shape=note, style="", fontsize=10, color=gray60]')
            lines.append(f"f{call.caller_id} -> {node}{style}")
    for function, path in answer.why.items():
        label = quoted("\n".join(place(each.file, each.line) for each in path) or NO_PATH)
        lines.append(f'why{function.id} [label={label}, shape=note, style="", fontsize=10, color=gray60]')
        lines.append(f"f{function.id} -> why{function.id} [arrowhead=none, color=gray60]")
    return "digraph calls {\n" + "".join(f"  {line};\n" for line in dict.fromkeys(lines)) + "}\n"
