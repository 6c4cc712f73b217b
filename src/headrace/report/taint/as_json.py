"""Taint findings for programs."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

from headrace.report.document import json_document
from headrace.report.findings.as_json import findings, outcome
from headrace.report.outcome import Outcome
from headrace.report.taint.triage import TaintReport

if TYPE_CHECKING:
    from headrace.c import Finding, PathStep


def render(report: TaintReport) -> str:
    return json_document(findings(report, _finding) | {"unknown_externals": report.unknown_externals} | outcome(report))


def _finding(finding: Finding) -> dict[str, object]:
    # `asdict` copies every value deeply, which takes longer than finding the paths does.
    return _members(finding) | {key: list(map(_members, getattr(finding, key))) for key in ("path", "sources")}


def _members(record: Finding | PathStep) -> dict[str, object]:
    return {each.name: getattr(record, each.name) for each in fields(record)}


def render_failure(error: str) -> str:
    return render(TaintReport(Outcome([error])))
