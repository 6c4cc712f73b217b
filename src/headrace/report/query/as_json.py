"""A query's results for programs."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from headrace.relations.columns import Cost, Tuples
from headrace.relations.fact_text.formatting import RowText
from headrace.report.document import json_document
from headrace.report.findings.as_json import findings, outcome
from headrace.report.outcome import Outcome
from headrace.report.query.results import QueryReport

_NEXT_ROW = "],\n    ["


def render(report: QueryReport) -> Iterator[bytes | memoryview]:
    """Relations can be larger than memory as text, so this is in blocks, each valid until the next."""
    profile = {"profile": list(map(_cost, report.costs))} if report.costs else {}
    members = findings(report, asdict) | {"sizes": dict(report.sizes)} | outcome(report, **profile)
    yield json_document(members).removesuffix("\n}\n").encode() + b',\n  "relations": {'
    for number, (name, tuples) in enumerate(report.relations.items()):
        yield f"{',' * bool(number)}\n   {json.dumps(name)}: [".encode()
        yield from _rows(tuples)
        yield b"]"
    yield b"\n  }\n}\n"


def _rows(tuples: Tuples) -> Iterator[bytes | memoryview]:
    if not tuples.count:
        return
    yield b"\n    ["
    blocks = RowText(tuples, ", ", _NEXT_ROW, lambda symbols: map(json.dumps, symbols)) if tuples.columns else ()
    # Every row ends by opening another, so the end of a block waits until it is known that one follows.
    for number, block in enumerate(blocks):
        yield _NEXT_ROW.encode() * bool(number)
        yield block[: -len(_NEXT_ROW)]
    yield b"]"


def _cost(cost: Cost) -> dict[str, object]:
    clause = asdict(cost.clause) if cost.clause else dict.fromkeys(("file", "line", "text"))
    return {"relation": cost.relation, **clause, "seconds": cost.seconds, "tuples": cost.tuples}


def render_failure(error: str) -> str:
    return b"".join(render(QueryReport(Outcome([error])))).decode()
