"""Known answers in TOML. Values are little-endian bytes in hex; a table or a batch of strings is a list of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.ops.conversion import DTYPE_OF
from headrace.ops.declaration import Op, Port, ScalarOp, find

VERSION = 1
STANDARD_FOLDER = Path(__file__).parent / "answers"

_KEYS = {"op", "name", "type", "inputs", "outputs", "ok", "source"}


@dataclass(frozen=True)
class Vector:
    op: Op
    name: str
    kind: Scalar
    inputs: list[Any]
    outputs: list[Any] | None
    """`None` if the op must refuse the inputs."""


def load(path: Path) -> list[Vector]:
    import tomllib

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
    cases = document.get("case")
    if document.get("version", VERSION) != VERSION or not isinstance(cases, list) or not cases:
        raise InputError(f"{path} holds no vectors of version {VERSION}. Give `[[case]]` tables, or upgrade Headrace.")
    vectors = []
    for number, case in enumerate(cases, start=1):
        try:
            vectors.append(_vector(case, f"{path.name}, case {number}"))
        except (InputError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path}, case {number}: {error}") from None
    return vectors


def _vector(case: dict[str, Any], place: str) -> Vector:
    is_ok = case.get("ok", True)
    needed = {"op", "inputs", "outputs"} if is_ok else {"op", "inputs"}
    if not needed <= case.keys() <= _KEYS or not isinstance(is_ok, bool):
        raise ValueError(f"a case has {', '.join(sorted(needed))}, and may have {', '.join(sorted(_KEYS - needed))}.")
    op = find(case["op"])
    if (kind := case.get("type", op.types[0])) not in op.types:
        raise ValueError(f"`type` must be one of {', '.join(op.types)}.")

    def decode(key: str, ports: Sequence[Port]) -> list[Any]:
        if len(case[key]) != len(ports):
            raise ValueError(f"`{key}` needs one entry for each of ({', '.join(map(str, ports))}).")
        return [
            _decode(text, port, Scalar(kind), isinstance(op, ScalarOp))
            for text, port in zip(case[key], ports, strict=True)
        ]

    name = f"{place} ({case['name']})" if "name" in case else place
    return Vector(
        op, name, Scalar(kind), decode("inputs", op.ports[0]), decode("outputs", op.ports[1]) if is_ok else None
    )


def _decode(text: Any, port: Port, generic: Scalar, elementwise: bool) -> Any:
    dtype = DTYPE_OF[port.kind(generic)]
    if port.element == "bytes":
        return [bytes.fromhex(each) for each in text]
    if port.rank == 2:
        return np.array([np.frombuffer(bytes.fromhex(row), dtype) for row in text])
    values = np.frombuffer(bytes.fromhex(text), dtype)
    return values if port.rank or elementwise else values.item()
