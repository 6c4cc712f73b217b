"""The JSON object that every command prints."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice

SCHEMA = 1
_PIECES_IN_BLOCK = 4096


class OneLine(str):
    """JSON text, which `json_blocks` copies as it is."""

    @classmethod
    def of(cls, value: object) -> "OneLine":
        return cls(json.dumps(value))


def json_document(fields: Mapping[str, object]) -> str:
    return json.dumps({"schema": SCHEMA, **fields}, indent=2) + "\n"


def json_blocks(document: Mapping[str, object]) -> Iterator[bytes]:
    """Indented JSON for a document that is too large to hold. An iterator in it is a list, made as it is written."""
    pieces = _pieces(document, "\n")
    while block := "".join(islice(pieces, _PIECES_IN_BLOCK)):
        yield block.encode()
    yield b"\n"


def _pieces(value: object, margin: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        brackets, members = "{}", ((f"{json.dumps(key)}: ", each) for key, each in value.items())
    elif isinstance(value, list | tuple | Iterator):
        brackets, members = "[]", (("", each) for each in value)
    else:
        yield json.dumps(value)
        return
    before, inner = brackets[0], margin + "  "
    for label, member in members:
        if isinstance(member, OneLine):
            yield before + inner + label + member
        else:
            yield before + inner + label
            yield from _pieces(member, inner)
        before = ","
    yield margin + brackets[1] if before == "," else brackets


def plain_stats(device: str | None, solve_seconds: float = 0.0) -> dict[str, object]:
    """The `stats` of a run that loaded no program."""
    return {"device": device, "functions": 0, "seconds": {"load": 0.0, "solve": solve_seconds}}


def failure_as_json(error: str) -> str:
    return json_document({"errors": [error], "stats": plain_stats(None)})
