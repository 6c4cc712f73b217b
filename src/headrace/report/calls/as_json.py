"""A call graph for programs."""

import json
from collections.abc import Mapping

from headrace.report.calls.answers import CallReport
from headrace.report.document import SCHEMA
from headrace.report.outcome import Outcome


def render(report: CallReport) -> str:
    graph, answer = report.graph, report.answer
    names = [function.name for function in graph.functions]
    functions = [
        {key: getattr(each, key) for key in ("id", "name", "file", "line", "external", "symbol", "language", "library")}
        for each in answer.functions
    ]
    calls = [
        {
            "caller": names[call.caller_id],
            "caller_id": call.caller_id,
            "callees": [names[each] for each in callee_ids],
            "callee_ids": callee_ids,
            "indirect": call.indirect,
            "via": call.via,
            "file": call.file,
            "line": call.line,
            "column": call.column,
            "target_count": len(call.callee_ids),
            "no_target": call.no_target,
            "may_be_external": call.may_be_external,
        }
        for call, callee_ids in answer.sites
    ]
    return _document(
        {
            "query": answer.question and {"kind": answer.question, "function_ids": answer.subjects},
            "functions": functions,
            "calls": calls,
            "why": [
                {
                    "callee": function.name,
                    "callee_id": function.id,
                    "path": [{"file": each.file, "line": each.line, "function": each.function} for each in path],
                }
                for function, path in answer.why.items()
            ],
            "entries": graph.entries,
            "unknown_externals": graph.unknown_externals,
            **report.outcome.members(),
        }
    )


def render_failure(error: str) -> str:
    """The keys of `render`, for a run that gave no graph."""
    empty = dict.fromkeys(("functions", "calls", "why", "entries", "unknown_externals"), ())
    return _document({"query": None, **empty, **Outcome([error]).members()})


def _document(fields: Mapping[str, object]) -> str:
    """One record to a line. That suits grep and diff, and asking `json` to indent would turn off its C encoder."""
    members = [f'  "schema": {SCHEMA}']
    for key, value in fields.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            members.append(f'  "{key}": [\n    ' + ",\n    ".join(map(json.dumps, value)) + "\n  ]")
        else:
            members.append(f'  "{key}": {json.dumps(value)}')
    return "{\n" + ",\n".join(members) + "\n}\n"
