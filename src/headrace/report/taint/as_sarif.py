"""Taint findings for code scanning services and editors."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from headrace.report import sarif
from headrace.report.findings.as_sarif import location, log
from headrace.report.sources import Sources
from headrace.report.taint.triage import TaintReport

if TYPE_CHECKING:
    from headrace.c import Finding, PathStep
    from headrace.checks.taint.rules import Rule


def render(report: TaintReport, default_file: str) -> str:
    """A finding in IR without debug information is put in `default_file`."""
    results = [_result(finding, mark, report.sources, default_file) for mark, finding in report.findings.items()]
    return log(report, list(map(_rule, report.rules)), results)


def _rule(rule: Rule) -> sarif.Rule:
    return sarif.Rule(
        rule.id,
        title=f"Outside input reaches {rule.message}",
        description=f"Data from outside the program may become {rule.message} without passing a sanitiser.",
        help=(
            "Follow the path from where the input enters. Check or escape the input before the call, and name the "
            "function that does so as a sanitiser in a rule file. If the input is trusted, put the comment "
            f"`headrace: ignore[{rule.id}]` on the line of the call."
        ),
        cwe=rule.cwe,
        tags=("security",),
    )


def _result(finding: Finding, fingerprint: str, sources: Sources, default_file: str) -> sarif.Result:
    flow = [_location(step, sources) for step in finding.path]
    nearest_first = dict.fromkeys([finding.path[0], *finding.sources])
    return sarif.Result(
        finding.rule,
        f"{finding.message[:1].upper()}{finding.message[1:]}.",
        replace(flow[-1], file=finding.file or default_file, message=""),
        fingerprint,
        related=[_location(source, sources) for source in nearest_first],
        flow=flow,
    )


def _location(step: PathStep, sources: Sources) -> sarif.Location:
    return replace(location(step, sources), message=step.message, depth=step.depth)
