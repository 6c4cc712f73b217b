"""A query's results for a terminal. Errors and warnings are for another stream."""

from collections.abc import Iterator, Sequence

from headrace.relations.columns import Cost, Tuples
from headrace.relations.fact_text.formatting import RowText
from headrace.relations.rules import Declaration
from headrace.report.findings.as_text import excerpt, paragraphs, where
from headrace.report.query.results import FINDING, Finding, QueryReport
from headrace.report.sources import Sources
from headrace.report.terminal import counted, on_one_line, table

_WIDEST_RULE = 80


def render(report: QueryReport, *, with_rows: bool = True) -> Iterator[bytes | memoryview]:
    """Relations can be larger than memory as text, so this is in blocks, each valid until the next."""
    gap = b""
    for name, tuples in report.relations.items():
        if with_rows and name != FINDING:
            yield gap
            yield from _relation(report.declarations[name], tuples)
            gap = b"\n"
    if report.sizes:
        yield gap + "".join(f"{name}\t{count}\n" for name, count in report.sizes.items()).encode()
        gap = b"\n"
    if FINDING in report.relations:
        blocks = [*(_finding(finding, report.sources) for finding in report.findings.values()), [report.summary]]
        yield gap + paragraphs(blocks).encode()


def _relation(declaration: Declaration, tuples: Tuples) -> Iterator[bytes | memoryview]:
    yield f"{declaration.name}({', '.join(declaration.columns)}): {counted(tuples.count, 'row')}\n".encode()
    if tuples.columns:
        yield from RowText(tuples, "\t", "\n", lambda symbols: map(on_one_line, symbols))


def _finding(finding: Finding, sources: Sources) -> list[str]:
    place = [f"  --> {where(finding)}"] if finding.file or finding.function else []
    return [
        f"error[{finding.rule}]: {finding.message}",
        *place,
        *(" " * 6 + line for line in excerpt(finding, sources)),
    ]


def profile(costs: Sequence[Cost]) -> str:
    rows = [(f"{cost.seconds:7.3f}", f"{cost.tuples:13,}", *_subject(cost)) for cost in costs]
    return table([("seconds", f"{'tuples':>13}", "place", "rule"), *rows])


def _subject(cost: Cost) -> tuple[str, str]:
    if cost.clause is None:
        return "", f"(loading and indexing {cost.relation})"
    text = " ".join(cost.clause.text.split())
    return f"{cost.clause.file}:{cost.clause.line}", text[:_WIDEST_RULE] + "..." * (len(text) > _WIDEST_RULE)
