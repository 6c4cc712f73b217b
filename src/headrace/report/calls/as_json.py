"""A call graph for programs."""

import json
from collections.abc import Mapping

from headrace.report.calls.answers import CallReport
from headrace.report.document import SCHEMA


def render(report: CallReport) -> str:
    graph, answer = report.graph, report.answer
    names = [function.name for function in graph.functions]
    functions = [
        {"id": each.id, "name": each.name, "file": each.file, "line": each.line, "external": each.external}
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
    defined = sum(not function.external for function in graph.functions)
    return _document(
        {
            "query": answer.question and {"kind": answer.question, "function_ids": answer.subjects},
            "functions": functions,
            "calls": calls,
            "entries": graph.entries,
            "unknown_externals": graph.unknown_externals,
            "errors": report.errors,
            "warnings": report.warnings,
            "stats": {"device": graph.device, "functions": defined, "seconds": report.seconds},
        }
    )


def render_failure(error: str) -> str:
    """The keys of `render`, for a run that gave no graph."""
    empty = dict.fromkeys(("functions", "calls", "entries", "unknown_externals"), ())
    stats = {"device": None, "functions": 0, "seconds": {"compile": 0.0, "load": 0.0, "solve": 0.0}}
    return _document({"query": None, **empty, "errors": [error], "warnings": [], "stats": stats})


def _document(fields: Mapping[str, object]) -> str:
    """One record to a line. That suits grep and diff, and asking `json` to indent would turn off its C encoder."""
    members = [f'  "schema": {SCHEMA}']
    for key, value in fields.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            members.append(f'  "{key}": [\n    ' + ",\n    ".join(map(json.dumps, value)) + "\n  ]")
        else:
            members.append(f'  "{key}": {json.dumps(value)}')
    return "{\n" + ",\n".join(members) + "\n}\n"
