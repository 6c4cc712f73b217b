"""Taint findings for code scanning services and editors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from headrace.checks.taint.findings import Finding, PathStep, Severity
from headrace.report import sarif
from headrace.report.findings.as_sarif import location, log
from headrace.report.sources import Sources
from headrace.report.taint.triage import TaintReport, other_sources, rank, told

if TYPE_CHECKING:
    from headrace.checks.taint.rules import Rule

_SECURITY_SEVERITY = {Severity.ERROR: 8.0, Severity.WARNING: 5.0, Severity.NOTE: 2.0}


def render(report: TaintReport, default_file: str) -> Iterator[bytes]:
    """A finding in IR without debug information is put in `default_file`."""
    findings, locate = report.worst_first, cache(partial(_location, sources=report.sources))
    # A rule for each severity would be more exact, but GitHub would reopen a dismissed alert whose rule changed.
    worst = {finding.rule: finding.severity for finding in reversed(findings.values())}
    rules = [_rule(rule, worst.get(rule.id, Severity.WARNING)) for rule in report.rules]
    return log(report, rules, (_result(finding, mark, locate, default_file) for mark, finding in findings.items()))


def _rule(rule: Rule, severity: Severity) -> sarif.Rule:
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
        security_severity=_SECURITY_SEVERITY[severity],
    )


def _result(
    finding: Finding, fingerprint: str, locate: Callable[[PathStep], sarif.Location], default_file: str
) -> sarif.Result:
    flow, caller = list(map(locate, finding.path)), finding.caller
    called = f", by way of a call in `{caller.function}`" if caller and caller.function else ""
    guessed = " The path has a guessed step." * any(step.is_guessed for step in finding.path)
    return sarif.Result(
        finding.rule,
        f"{finding.message[:1].upper()}{finding.message[1:]}{called}.{guessed}",
        replace(flow[-1], file=finding.file or default_file, message=""),
        fingerprint,
        related=[locate(each) for each in (caller, finding.path[0], *other_sources(finding)) if each],
        flow=flow,
        level=finding.severity,
        rank=rank(finding),
    )


def _location(step: PathStep, sources: Sources) -> sarif.Location:
    return replace(location(step, sources), message=told(step), depth=step.depth)
