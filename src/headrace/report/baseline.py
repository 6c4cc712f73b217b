"""Fingerprints, which recognise a finding in a later run, and the earlier reports that hold them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from headrace.errors import InputError
from headrace.files import read_at_most
from headrace.report import sarif
from headrace.report.document import SCHEMA

VERSION = 2
"""Users commit baselines, so any change to what a fingerprint is made of needs a new version."""

MOST_BYTES = 512 << 20
_CURE = "Make one with --format json or --format sarif."
_ANY_CALLER = "*"
_BULK = frozenset(("path", "sources", "codeFlows", "relatedLocations"))


@dataclass(frozen=True)
class Baseline:
    entries: frozenset[str] = frozenset()
    """Each is a fingerprint, a sink's followed by `/*` for all its callers, or what `at_most` gives."""
    warnings: tuple[str, ...] = ()

    def holds(self, fingerprint: str) -> bool:
        """At any severity."""
        return fingerprint in self.entries or with_caller(fingerprint.partition("/")[0], _ANY_CALLER) in self.entries


def fingerprints(identities: Iterable[Sequence[str | None]]) -> list[str]:
    """Equal identities are numbered, so that a baseline hides only as many of them as it holds."""
    seen: Counter[str] = Counter()
    found = []
    for identity in identities:
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
        seen[digest] += 1
        found.append(f"{digest}:{seen[digest]}")
    return found


def with_caller(sink: str, caller: str) -> str:
    return f"{sink}/{caller}"


def at_most(fingerprint: str, severity: str) -> str:
    """The entry for a finding that was too mild to show. Nobody has seen it, so it is new once it gets worse."""
    return f"{fingerprint}@{severity}"


def stored(hidden: Sequence[str], unlisted: Sequence[str]) -> dict[str, object]:
    """The `baseline` member of a report. It lists what the report leaves out, so that it can be the next baseline."""
    return {"version": VERSION, "hidden": list(hidden), "unlisted": list(unlisted)}


def read_baseline(path: Path) -> Baseline:
    try:
        # From bytes, `json` also reads a byte order mark, and the UTF-16 that PowerShell's `>` writes.
        document = json.loads(read_at_most(path, MOST_BYTES, _CURE), object_hook=_without_bulk)
    except OSError as error:
        raise InputError(f"{path}: the baseline cannot be read: {error.strerror}. {_CURE}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: the baseline is not JSON: {error}. {_CURE}") from None

    match document:
        case {"schema": schema} if schema != SCHEMA:
            raise InputError(f"{path}: `schema` is {schema!r}, and this Headrace reads {SCHEMA}. {_CURE}")
        case {"findings": list(findings), "baseline": member, "errors": errors}:
            listed, is_complete = list(map(_of_finding, findings)), not errors
        case {"runs": [{"results": list(results), "properties": {"baseline": member}} as run]}:
            listed, is_complete = list(map(_of_result, results)), _was_successful(run)
        case {"runs": [{"tool": {"driver": {"name": sarif.TOOL}}} as run]} if not _was_successful(run):
            raise InputError(f"{path}: the run that wrote this baseline failed. Mend its errors, and run it again.")
        case _:
            raise InputError(f"{path}: this is no report of Headrace's findings. {_CURE}")
    version, left_out = _left_out(member, path)
    if None in listed:
        raise InputError(f"{path}: finding {listed.index(None) + 1} of the baseline has no fingerprint. {_CURE}")
    warnings = () if is_complete else (f"{path} is from an incomplete run, so old findings may show as new",)
    entries = [*filter(None, listed), *left_out]
    if version == 1:
        # It had one finding for a sink, whichever callers passed input.
        entries = [with_caller(each, _ANY_CALLER) for each in entries]
    return Baseline(frozenset(entries), warnings)


def _without_bulk(members: dict[str, object]) -> dict[str, object]:
    """Paths and sources are most of a report, and as objects they take several times the size of its file."""
    return members if _BULK.isdisjoint(members) else {key: members[key] for key in members.keys() - _BULK}


def _left_out(member: object, path: Path) -> tuple[object, list[str]]:
    """The version, and the entries for what the report does not list."""
    match member:
        case {"version": version} if version not in range(1, VERSION + 1):
            raise InputError(
                f"{path}: the baseline has version {version!r}, and this Headrace reads 1 to {VERSION}. "
                "Make it again with this Headrace, from the commit that it was made from."
            )
        case {"version": version, "hidden": list(hidden), **rest}:
            unlisted = rest.get("unlisted", [])
            if isinstance(unlisted, list) and all(isinstance(each, str) for each in hidden + unlisted):
                return version, hidden + unlisted
    raise InputError(f"{path}: `baseline` needs a `version`, and a list of strings in `hidden` and `unlisted`. {_CURE}")


def _of_finding(finding: object) -> str | None:
    match finding:
        case {"fingerprint": str(fingerprint)}:
            return fingerprint
    return None


def _of_result(result: object) -> str | None:
    match result:
        case {"partialFingerprints": {sarif.FINGERPRINT: str(fingerprint)}}:
            return fingerprint
    return None


def _was_successful(run: object) -> bool:
    match run:
        case {"invocations": [{"executionSuccessful": False}]}:
            return False
    return True
