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

VERSION = 1
"""Users commit baselines, so any change to what a fingerprint is made of needs a new version."""

MOST_BYTES = 512 << 20
_CURE = "Make one with --format json or --format sarif."


@dataclass(frozen=True)
class Baseline:
    fingerprints: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()


def fingerprints(identities: Iterable[Sequence[str | None]]) -> list[str]:
    """Equal identities are numbered, so that a baseline hides only as many of them as it holds."""
    seen: Counter[str] = Counter()
    found = []
    for identity in identities:
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
        seen[digest] += 1
        found.append(f"{digest}:{seen[digest]}")
    return found


def stored(hidden: Sequence[str]) -> dict[str, object]:
    """The `baseline` member of a report. It lists what a baseline hid, so that the report can be the next one."""
    return {"version": VERSION, "hidden": list(hidden)}


def read_baseline(path: Path) -> Baseline:
    try:
        # From bytes, `json` also reads a byte order mark, and the UTF-16 that PowerShell's `>` writes.
        document = json.loads(read_at_most(path, MOST_BYTES, _CURE))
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
    hidden = _hidden(member, path)
    if None in listed:
        raise InputError(f"{path}: finding {listed.index(None) + 1} of the baseline has no fingerprint. {_CURE}")
    warnings = () if is_complete else (f"{path} is from an incomplete run, so old findings may show as new",)
    return Baseline(frozenset([*filter(None, listed), *hidden]), warnings)


def _hidden(member: object, path: Path) -> list[str]:
    match member:
        case {"version": version} if version != VERSION:
            raise InputError(
                f"{path}: the baseline has version {version!r}, and this Headrace reads {VERSION}. "
                "Make it again with this Headrace, from the commit that it was made from."
            )
        case {"version": _, "hidden": list(hidden)} if all(isinstance(each, str) for each in hidden):
            return hidden
    raise InputError(f"{path}: `baseline` needs a `version`, and a list of strings in `hidden`. {_CURE}")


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
