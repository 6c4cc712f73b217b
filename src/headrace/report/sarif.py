"""Results of any analysis as SARIF 2.1.0, with what GitHub code scanning asks for."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from urllib.parse import quote

from headrace.escaping import printable
from headrace.report.document import OneLine, json_blocks

TOOL = "Headrace"
FINGERPRINT = "primaryLocationLineHash"
"""The only key under `partialFingerprints` that GitHub reads."""

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "%SRCROOT%"
# GitHub shows no more than this, and refuses a file with ten times as many.
_MOST_STEPS, _MOST_RELATED = 1000, 100
_MOST_LINKS = 3
_LOOKS_LIKE_LINK = re.compile(r"\[([^\[\]]*)\](?=\()")


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    title: str
    description: str
    help: str
    cwe: int | None = None
    help_uri: str | None = None
    tags: tuple[str, ...] = ()
    security_severity: float | None = None
    """Up to 10. GitHub calls 4 and above medium, and 7 and above high. It reads this of a rule, never of a result."""


@dataclass(frozen=True, slots=True)
class Location:
    """`file` is relative to the working directory. Columns count code points from 1, and the end is exclusive."""

    file: str | None
    line: int | None = None
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None
    function: str | None = None
    message: str = ""
    depth: int = 0
    """In a flow: how deep in calls, from any base."""


@dataclass(frozen=True, slots=True)
class Result:
    rule: str
    message: str
    location: Location
    """GitHub refuses a result whose location has no file."""
    fingerprint: str
    related: Sequence[Location] = ()
    flow: Sequence[Location] = ()
    level: str = "error"
    rank: int | None = None
    """From 0 to 100, the most urgent."""


_Locate = Callable[[Location], dict[str, object]]


def render(
    rules: Sequence[Rule],
    results: Iterable[Result],
    *,
    errors: Sequence[str] = (),
    warnings: Sequence[str] = (),
    properties: Mapping[str, object] | None = None,
) -> Iterator[bytes]:
    """Each result's rule must be among `rules`. Any error marks the run as unsuccessful."""
    index = {rule.id: number for number, rule in enumerate(rules)}
    locate = cache(_location)
    listed = (_result(result, index[result.rule], locate) for result in results)
    return _log(_run(rules, errors, warnings) | {"results": listed, "properties": properties or {}})


def render_failure(error: str) -> str:
    """It has no `results`: an empty list would say that nothing was found, and close every open alert."""
    return b"".join(_log(_run([], [error], []))).decode()


def _log(run: dict[str, object]) -> Iterator[bytes]:
    return json_blocks({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _run(rules: Sequence[Rule], errors: Sequence[str], warnings: Sequence[str]) -> dict[str, object]:
    from importlib.metadata import version

    notifications = [
        {"level": level, "message": {"text": _escaped(text)}}
        for level, texts in (("error", errors), ("warning", warnings))
        for text in texts
    ]
    return {
        "tool": {"driver": {"name": TOOL, "version": version("headrace"), "rules": list(map(_rule, rules))}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {_ROOT: {"description": {"text": "The folder in which Headrace ran."}}},
        "columnKind": "unicodeCodePoints",
    }


def _rule(rule: Rule) -> dict[str, object]:
    tags = dict.fromkeys([*rule.tags, *(["security", f"external/cwe/cwe-{rule.cwe:03}"] if rule.cwe else [])])
    link = rule.help_uri or (rule.cwe and f"https://cwe.mitre.org/data/definitions/{rule.cwe}.html")
    score = {"security-severity": f"{rule.security_severity:.1f}"} if rule.security_severity else {}
    return {
        "id": rule.id,
        "shortDescription": {"text": _escaped(rule.title)},
        "fullDescription": {"text": _escaped(rule.description)},
        "help": {"text": _escaped(rule.help)},
        **({"helpUri": link} if link else {}),
        "defaultConfiguration": {"level": "error"},
        "properties": {"tags": list(tags), **score},
    }


def _result(result: Result, rule_index: int, locate: _Locate) -> dict[str, object]:
    related = [each for each in result.related if each.file][:_MOST_RELATED]
    # GitHub shows a related location only where the message links to it.
    links = ", ".join(f"[{_link_text(each)}]({number})" for number, each in enumerate(related[:_MOST_LINKS], 1))
    fields: dict[str, object] = {
        "ruleId": result.rule,
        "ruleIndex": rule_index,
        "level": result.level,
        **({} if result.rank is None else {"rank": result.rank}),
        "message": {"text": _escaped(result.message) + (f" See {links}." if links else "")},
        "locations": [locate(result.location)],
        "partialFingerprints": {FINGERPRINT: result.fingerprint},
    }
    if related:
        fields["relatedLocations"] = [
            OneLine.of({"id": number, **locate(each)}) for number, each in enumerate(related, 1)
        ]
    if steps := [each for each in result.flow if each.file]:
        fields["codeFlows"] = [_flow(steps, locate)]
    return fields


def _flow(steps: list[Location], locate: _Locate) -> dict[str, object]:
    flow: dict[str, object] = {}
    if (extra := len(steps) - _MOST_STEPS) > 0:
        flow["message"] = {"text": f"{extra:,} steps in the middle are left out."}
        steps = steps[: _MOST_STEPS // 2] + steps[-_MOST_STEPS // 2 :]
    base = min(step.depth for step in steps)
    locations = [OneLine.of({"location": locate(step), "nestingLevel": step.depth - base}) for step in steps]
    return flow | {"threadFlows": [{"locations": locations}]}


def _location(location: Location) -> dict[str, object]:
    fields: dict[str, object] = {}
    if location.file:
        uri = quote(os.fsencode(PurePath(location.file).as_posix()))
        physical: dict[str, object] = {"artifactLocation": {"uri": uri, "uriBaseId": _ROOT}}
        if location.line:
            region = {
                "startLine": location.line,
                "startColumn": location.column,
                "endLine": location.end_line or location.line,
                "endColumn": location.end_column,
            }
            physical["region"] = {key: value for key, value in region.items() if value}
        fields["physicalLocation"] = physical
    if location.function:
        fields["logicalLocations"] = [{"name": printable(location.function), "kind": "function"}]
    if location.message:
        fields["message"] = {"text": _escaped(location.message)}
    return fields


def _escaped(text: str) -> str:
    """In a SARIF message, `{0}` is a placeholder and `[text](1)` is a link."""
    return _LOOKS_LIKE_LINK.sub(r"\\[\1\\]", _without_placeholders(text))


def _without_placeholders(text: str) -> str:
    return printable(text).replace("{", "{{").replace("}", "}}")


def _link_text(location: Location) -> str:
    place = PurePath(location.file or "").name + (f":{location.line}" if location.line else "")
    return re.sub(r"[\\\[\]]", r"\\\g<0>", _without_placeholders(place))
