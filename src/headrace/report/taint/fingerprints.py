"""A taint finding's fingerprint: that of its sink, and after it that of its caller, if it has one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from headrace.checks.taint.findings import Finding
from headrace.report.baseline import fingerprints, with_caller
from headrace.report.findings.triage import Place, identity_by_line, ignored_at
from headrace.report.sources import Sources


class _Position(NamedTuple):
    file: str
    line: int
    column: int
    function: str


class _Sink(NamedTuple):
    at: _Position
    rule: str
    repeat: int
    """Without debug information, all the calls of a function are at one position."""


class _Call(NamedTuple):
    sink: _Sink
    caller: _Position
    repeat: int


def by_fingerprint(findings: Sequence[Finding], others: Sequence[Finding], sources: Sources) -> dict[str, Finding]:
    """`findings` in the order of their places. They are numbered among `others`, which may repeat them.

    A sink has one number however many callers it has, which lets a baseline of version 1 name all of them.
    """
    wanted = _by_call(findings)
    calls = dict(sorted((_by_call(others) | wanted).items()))
    sinks = {call.sink: each for call, each in calls.items() if each.rule not in ignored_at(each, sources)}
    identities = ((each.rule, *identity_by_line(each, sources)) for each in sinks.values())
    of_sink = dict(zip(sinks, fingerprints(identities), strict=True))
    callers = {
        call: (of_sink[call.sink], *identity_by_line(each.caller, sources))
        for call, each in calls.items()
        if each.caller and call.sink in sinks and each.rule not in ignored_at(each.caller, sources)
    }
    of_caller = dict(zip(callers, fingerprints(callers.values()), strict=True))
    return {
        with_caller(of_sink[call.sink], of_caller[call]) if each.caller else of_sink[call.sink]: each
        for call, each in calls.items()
        if call in wanted
    }


def _by_call(findings: Iterable[Finding]) -> dict[_Call, Finding]:
    seen: Counter[tuple[_Position, str, _Position]] = Counter()
    found = {}
    for each in findings:
        at, caller = _position(each), _position(each.caller)
        repeat = seen[at, each.rule, caller]
        seen[at, each.rule, caller] += 1
        found[_Call(_Sink(at, each.rule, 0 if each.caller else repeat), caller, repeat)] = each
    return found


def _position(at: Place | None) -> _Position:
    return _Position(at.file or "", at.line or 0, at.column or 0, at.function or "") if at else _Position("", 0, 0, "")
