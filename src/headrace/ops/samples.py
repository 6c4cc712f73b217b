"""Seeded inputs for checking operations."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.ir.types import Scalar
from headrace.ops.conversion import DTYPE_OF
from headrace.ops.declaration import Op, Port, ScalarOp

_MOST_COMBINATIONS = 1500


def edge_values(kind: Scalar) -> NDArray[Any]:
    """Floats are finite and normal, since WebGPU promises nothing about the others."""
    if kind is Scalar.F32:
        return np.array([0, 1, -1, 0.5, -2.5, 3, 1e-10, -1e10, 2**24], np.float32)
    low, high = kind.minimum, kind.maximum
    wanted = (0, 1, 2, -1, kind.bits - 1, kind.bits, low, low + 1, high // 2 + 1, high - 1, high)
    return np.array(sorted({value for value in wanted if low <= value <= high}), DTYPE_OF[kind])


@dataclass(frozen=True)
class Draw:
    """What an op's `sample` makes its inputs from."""

    rng: "np.random.Generator"
    size: int
    kind: Scalar
    """The type that `T` stands for."""

    def values(self, kind: Scalar | str | None = None, size: int | None = None) -> NDArray[Any]:
        """A mix of edge values, small ones that repeat, and ones from the whole range."""
        kind, count = Scalar(kind or self.kind), self.size if size is None else size
        if kind is Scalar.BOOL:
            return self.rng.random(count) < float(self.rng.choice([0.1, 0.5, 0.9]))
        wide: NDArray[Any] = (
            self.rng.normal(0, 1000, count).astype(np.float32)
            if kind is Scalar.F32
            else self.rng.integers(kind.minimum, kind.maximum, count, DTYPE_OF[kind], endpoint=True)
        )
        small = self.rng.integers(0, 40, count).astype(wide.dtype)
        mixed: NDArray[Any] = np.choose(
            self.rng.integers(0, 4, count), [wide, wide, small, self.rng.choice(edge_values(kind), count)]
        )
        return mixed

    def indices(self, limit: int, size: int | None = None) -> NDArray[np.uint32]:
        """None at all if the limit is 0."""
        count = self.size if size is None else size
        return self.rng.integers(0, max(limit, 1), count if limit else 0, np.uint32)

    def port(self, port: Port) -> object:
        kind = port.kind(self.kind)
        if port.element == "bytes":
            return [self.rng.bytes(length) for length in self.rng.geometric(1 / 20, self.size) - 1]
        if port.rank == 2:
            columns = int(self.rng.integers(1, 9))
            return self.values(kind, self.size * columns).reshape(self.size, columns)
        return self.values(kind) if port.rank else self.values(kind, 1)[0].item()


def inputs(op: Op, draw: Draw) -> Sequence[Any]:
    if op.sample:
        return op.sample(draw)
    if isinstance(op, ScalarOp):
        return [draw.values(port.kind(draw.kind)) for port in op.ports[0]]
    return [draw.port(port) for port in op.ports[0]]


def edge_combinations(kinds: Sequence[Scalar], rng: "np.random.Generator") -> list[NDArray[Any]]:
    """One array per kind: every combination of their edge values, or a sample of them if they are very many."""
    edges = [edge_values(kind) for kind in kinds]
    if np.prod([float(len(each)) for each in edges]) > _MOST_COMBINATIONS:
        return [rng.choice(each, _MOST_COMBINATIONS) for each in edges]
    columns = zip(*itertools.product(*edges), strict=True)
    return [np.array(column, each.dtype) for column, each in zip(columns, edges, strict=True)]
