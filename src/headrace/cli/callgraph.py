"""`headrace callgraph`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from headrace.checks.slices.line import Span, parse_span
from headrace.cli import c_inputs
from headrace.cli.options import add_output_options
from headrace.cli.streams import Status, progress_bar, tell, write_result
from headrace.report.calls import answers, as_dot, as_html, as_json, as_text
from headrace.report.outcome import Outcome

if TYPE_CHECKING:
    from headrace.checks.call_graph import CallGraph
    from headrace.memory.program import AnalysedProgram

failure_as_json = as_json.render_failure
_RENDERERS = {"text": as_text.render, "json": as_json.render, "dot": as_dot.render, "html": as_html.render}


def configure(parser: ArgumentParser) -> None:
    c_inputs.configure(parser)
    add_output_options(parser, "dot", "html")
    parser.add_argument(
        "--show-library", action="store_true", help="do not fold the standard library of C++ and Rust; JSON never does"
    )
    group = parser.add_argument_group("questions", "Ask one at most. A function is a name, or file.c:name.")
    ask = group.add_mutually_exclusive_group().add_argument
    ask("--callers", metavar="F", help="the calls that can go to F")
    ask("--callees", metavar="F", help="the calls that F makes")
    ask("--path", nargs=2, metavar=("A", "B"), help="a chain of calls from A to B, of direct ones where possible")
    ask("--why", metavar="FILE:LINE", help="how the address of each target gets to that line's calls")
    ask("--unreachable", action="store_true", help="the defined functions that no entry reaches")


def run(options: Namespace) -> Status:
    from headrace.checks.call_graph import call_graph

    why = None if options.why is None else parse_span(options.why, "--why")
    with progress_bar() as progress:
        program = c_inputs.load(options, progress)
        named = [each for each in (options.callers, options.callees, *(options.path or ())) if each is not None]
        graph = call_graph(program, folded=not (options.show_library or options.format == "json" or why), keep=named)
    # These come first, since a skipped unit may be why the question names an unknown function.
    tell("warning", program.warnings)
    tell("error", program.errors)
    if not program.defined_functions:
        raise c_inputs.no_function_error(options)
    answer = _why(program, graph, why) if why else _answer(graph, options)
    report = answers.CallReport(graph, answer, Outcome.of(program))
    write_result(_RENDERERS[options.format](report), options.output)
    return Status.INCOMPLETE if program.errors else Status.CLEAN


def _why(program: AnalysedProgram, graph: CallGraph, at: Span) -> answers.Answer:
    from headrace.checks.slices.source_lines import SourceLines
    from headrace.checks.slices.why import why_called

    paths, source = why_called(program, at), program.cached(SourceLines)
    return answers.why(graph, source.describe(source.between(*at)), paths)


def _answer(graph: CallGraph, options: Namespace) -> answers.Answer:
    if options.callers is not None:
        return answers.callers(graph, options.callers)
    if options.callees is not None:
        return answers.callees(graph, options.callees)
    if options.path:
        return answers.path(graph, *options.path)
    return answers.unreachable(graph) if options.unreachable else answers.everything(graph)
