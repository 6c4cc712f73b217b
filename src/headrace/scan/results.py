"""The results of a scan: one line of JSON for each job, appended as it ends."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from headrace.errors import InputError
from headrace.scan.jobs import Job

SCHEMA = 1
FAILED = 2
_START = b'{"schema": '


@dataclass(frozen=True)
class Result:
    job: Job
    status: int
    """The exit status of the analysis."""
    document: object
    seconds: float
    trace: str = ""
    """Of the analysis, if it was profiled. It is no part of the line."""

    def as_line(self) -> str:
        job = self.job
        fields = {"schema": SCHEMA, "project": job.project, "analysis": job.analysis, "options": job.options}
        return (
            json.dumps(fields | {"status": self.status, "seconds": round(self.seconds, 3), "result": self.document})
            + "\n"
        )


def read_statuses(path: Path) -> tuple[dict[Job, int], int]:
    """The jobs that an earlier run finished, and where its last whole line ends. A kill may have cut the next short."""
    statuses, end = {}, 0
    if not os.path.isfile(path):
        return {}, 0
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    job, status = _read_line(line, f"{path}:{number}")
                    statuses[job] = status
            except (ValueError, KeyError, TypeError, RecursionError):
                if not line.endswith(b"\n") and line[: len(_START)] == _START[: len(line)]:
                    break
                raise InputError(f"{path}:{number}: this is no result of a scan. Give another --output.") from None
            end += len(line)
    return statuses, end


def _read_line(line: bytes, place: str) -> tuple[Job, int]:
    fields = json.loads(line)
    if fields["schema"] != SCHEMA:
        raise InputError(
            f"{place}: its `schema` is {fields['schema']!r}, and this Headrace reads {SCHEMA}. Upgrade it."
        )
    return Job(fields["project"], fields["analysis"], tuple(fields["options"])), range(FAILED + 1).index(
        fields["status"]
    )
