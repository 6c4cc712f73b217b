"""A call graph to browse. The page holds the whole graph, and opens on the answer to the question."""

from collections import defaultdict

from headrace.report.calls.answers import CallReport
from headrace.report.calls.wording import NO_PATH, NO_TARGET, UNKNOWN_EXTERNALS, manner, summary
from headrace.report.page import render_page
from headrace.report.sources import Sources


def render(report: CallReport) -> str:
    graph, answer, sources = report.graph, report.answer, Sources()
    files: dict[str | None, int] = {}
    lines: dict[int, dict[int, str]] = defaultdict(dict)

    def place(file: str | None, line: int | None) -> tuple[int, int | None]:
        """Also keeps that line's text for the page."""
        index = files.setdefault(file, len(files))
        if line and (text := sources.line(file, line)) is not None:
            lines[index][line] = text
        return index, line

    # Rows, since keys would double the size of the page. calls.js names the columns.
    functions = [
        (each.name, graph.labels[each.id], *place(each.file, each.line), each.external) for each in graph.functions
    ]
    calls = [
        (
            call.caller_id,
            call.callee_ids,
            *place(call.file, call.line),
            call.column,
            sources.offset(call.file, call.line, call.column),
            manner(call),
            call.no_target,
            int(call.may_be_external),
        )
        for call in graph.calls
    ]
    call_index = {id(call): index for index, call in enumerate(graph.calls)}
    why = [(function.id, [place(each.file, each.line) for each in path]) for function, path in answer.why.items()]
    data = {
        "functions": functions,
        "calls": calls,
        "files": list(files),
        "lines": lines,
        "entries": graph.entries,
        "unreachable": [function.id for function in graph.unreachable()],
        "unknownExternals": graph.unknown_externals,
        "unknownExternalsAdvice": UNKNOWN_EXTERNALS,
        "noTarget": NO_TARGET,
        "answer": answer.question
        and {
            "question": answer.question,
            "headline": answer.headline,
            "subjects": answer.subjects,
            "sites": [(call_index[id(call)], callee_ids) for call, callee_ids in answer.sites],
            "why": why,
            "noPath": NO_PATH,
        },
    }
    return render_page(
        "calls.html",
        title="Call graph",
        summary=summary(report),
        errors=report.outcome.errors,
        warnings=report.outcome.warnings,
        data=data,
    )
