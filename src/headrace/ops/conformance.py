"""Checks operations against their known answers, their references and their laws, on any device."""

import inspect
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from headrace import lang as hr
from headrace.errors import DeviceError, InputError, LimitError
from headrace.ir.types import Scalar
from headrace.ops import samples
from headrace.ops import vectors as vector_files
from headrace.ops.conversion import DTYPE_OF
from headrace.ops.declaration import Op, ScalarOp, find, select_ops
from headrace.ops.laws import Law
from headrace.ops.samples import Draw
from headrace.ops.vectors import Vector

SIZES = (0, 1, 63, 257)
LARGE_SIZE = 20_011
"""Spans many workgroups, and would take the interpreter too long."""
_LAW_SIZE = 130


@dataclass
class Conformance:
    """How one op fared. The counts are of checks that passed."""

    op: str
    vectors: int = 0
    samples: int = 0
    laws: int = 0
    failures: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """What the device cannot run at all, such as `u64` on some adapters."""


def check(
    ids: str | Iterable[str] | None = None,
    *,
    vectors: Iterable[str | os.PathLike[str]] = (),
    device: hr.DeviceLike = None,
) -> list[Conformance]:
    """Checks these ops or families, by default all. `vectors` names more TOML files of known answers."""
    return list(check_each(select_ops(ids), vectors, hr.device(device)))


def check_each(ops: Iterable[Op], files: Iterable[str | os.PathLike[str]], device: hr.Device) -> Iterator[Conformance]:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    known = [
        vector
        for path in (*sorted(vector_files.STANDARD_FOLDER.glob("*.toml")), *map(Path, paths))
        for vector in vector_files.load(path)
    ]
    for op in ops:
        yield _Checker(op, device).check([vector for vector in known if vector.op is op])


class _Checker:
    def __init__(self, op: Op, device: hr.Device) -> None:
        self._op, self._device = op, device
        self._rng = np.random.default_rng(zlib.crc32(op.id.encode()))
        self._outcome = Conformance(op.id)

    def check(self, vectors: Sequence[Vector]) -> Conformance:
        op, outcome = self._op, self._outcome
        for vector in vectors:
            outcome.vectors += self._passes(vector.name, partial(self._known_answer, vector))
        exact_types = [kind for kind in op.types if kind is not Scalar.F32] or op.types
        for kind in op.types:
            for label, inputs in self._samples(kind):
                outcome.samples += self._passes(f"{kind}, {label}", partial(self._sample, kind, inputs))
            for law in op.laws if kind in exact_types else ():
                outcome.laws += self._passes(f"{kind}, law `{law.name}`", partial(self._law, law, kind))
        return outcome

    def _passes(self, label: str, find_fault: Callable[[], str | None]) -> bool:
        try:
            fault = find_fault()
        except Exception as error:
            if isinstance(error, DeviceError) and "u64" in str(error):
                self._outcome.skipped = ["u64"]
                return False
            fault = f"raised {type(error).__name__}: {error}"
        if fault:
            self._outcome.failures.append(f"{label}: {fault}")
        return not fault

    def _samples(self, kind: Scalar) -> Iterator[tuple[str, Sequence[Any]]]:
        op, is_scalar = self._op, isinstance(self._op, ScalarOp)
        if is_scalar and not op.sample:
            yield "edge values", samples.edge_combinations([port.kind(kind) for port in op.ports[0]], self._rng)
        for size in SIZES if is_scalar or self._device.name == "reference" else (*SIZES, LARGE_SIZE):
            yield f"size {size}", samples.inputs(op, Draw(self._rng, size, kind))

    def _known_answer(self, vector: Vector) -> str | None:
        try:
            actual = self._op(*vector.inputs, device=self._device)
        except (InputError, LimitError):
            if vector.outputs is None:
                return None
            raise
        return (
            self._compare(actual, vector.outputs, vector.kind, vector.inputs) if vector.outputs else "was not refused"
        )

    def _sample(self, kind: Scalar, inputs: Sequence[Any]) -> str | None:
        op = self._op
        wants_kind = inspect.isfunction(op.reference) and "kind" in inspect.signature(op.reference).parameters
        reference = partial(op.reference, kind=kind) if wants_kind else op.reference
        if isinstance(op, ScalarOp):
            exact = map(reference, *(np.asarray(each).tolist() for each in inputs))
            expected: Any = _wrapped(list(exact), op.ports[1][0].kind(kind))
        else:
            expected = reference(*inputs)
        outputs = list(expected) if len(op.ports[1]) > 1 else [expected]
        return self._compare(op(*inputs, device=self._device), outputs, kind, inputs)

    def _compare(self, actual: Any, expected: Sequence[Any], kind: Scalar, inputs: Sequence[Any]) -> str | None:
        ports = self._op.ports[1]
        for port, given, wanted in zip(ports, actual if len(ports) > 1 else [actual], expected, strict=True):
            if isinstance(given, np.ndarray) and given.dtype != DTYPE_OF[port.kind(kind)]:
                return f"`{port.name}` is {given.dtype}, not {port.kind(kind)}"
            if fault := self._difference(given, wanted, inputs):
                return f"`{port.name}` {fault}"
        return None

    def _law(self, law: Law, kind: Scalar) -> str | None:
        op, first = self._op, self._op.ports[0][0]
        draw = Draw(self._rng, _LAW_SIZE, kind)
        if isinstance(op, ScalarOp):
            kinds = [port.kind(kind) for port in (*op.ports[0], *[first] * law.arity)][: law.arity]
            edges = samples.edge_combinations(kinds, self._rng)
            operands = [np.concatenate([each, draw.values(own)]) for each, own in zip(edges, kinds, strict=True)]
        else:
            operands = [samples.inputs(op, draw)[0] for _ in range(law.arity)]
        left, right = law.sides(lambda other: partial(find(other) if other else op, device=self._device), *operands)
        fault = self._difference(left, right, operands)
        return fault and f"one side {fault}"

    def _difference(self, actual: Any, expected: Any, inputs: Sequence[Any]) -> str | None:
        given, wanted = (
            np.array(each, object) if isinstance(each, list) else np.asarray(each) for each in (actual, expected)
        )
        if given.shape != wanted.shape:
            return f"has the shape {given.shape}, not {wanted.shape}"
        if given.dtype.kind == "f":
            agrees = np.isclose(given, wanted.astype(given.dtype), self._op.tolerance, 0, equal_nan=True)
        else:
            agrees = given == wanted
        for position in np.flatnonzero(~agrees)[:1]:
            place = f"at {position}"
            if isinstance(self._op, ScalarOp):
                place = f"for ({', '.join(str(each[position]) for each in inputs)})"
            return f"is {given.flat[position]!s:.60} {place}, not {wanted.flat[position]!s:.60}"
        return None


def _wrapped(exact: list[Any], kind: Scalar) -> Any:
    if kind.is_integer:
        exact = [(int(value) - kind.minimum) % (1 << kind.bits) + kind.minimum for value in exact]
    with np.errstate(over="ignore"):
        return np.array(exact, DTYPE_OF[kind])
