"""The JSON object that every command prints."""

import json
from collections.abc import Mapping

SCHEMA = 1


def json_document(fields: Mapping[str, object]) -> str:
    return json.dumps({"schema": SCHEMA, **fields}, indent=2) + "\n"
