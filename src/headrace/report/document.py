"""The JSON object that every command prints."""

import json
from collections.abc import Mapping

SCHEMA = 1


def json_document(fields: Mapping[str, object]) -> str:
    return json.dumps({"schema": SCHEMA, **fields}, indent=2) + "\n"


def plain_stats(device: str | None, solve_seconds: float = 0.0) -> dict[str, object]:
    """The `stats` of a run that loaded no program."""
    return {"device": device, "functions": 0, "seconds": {"load": 0.0, "solve": solve_seconds}}


def failure_as_json(error: str) -> str:
    return json_document({"errors": [error], "stats": plain_stats(None)})
