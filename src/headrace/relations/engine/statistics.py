"""Estimates for the planner, from a sample of a relation's rows."""

import math
import random
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.ops.arrays import Words
from headrace.relations.engine.heap import Heap
from headrace.relations.engine.machine import LANES, Descriptor
from headrace.relations.engine.tables import Relation

_LEAST_SAMPLE = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Sizes:
    """Estimates from the count of tuples alone, as if every column were a key."""

    def __init__(self, tuples: int) -> None:
        self.tuples = tuples

    def matching(self, constants: dict[int, int]) -> float:
        """The tuples that have these words in these columns."""
        return self.tuples

    def distinct(self, columns: frozenset[int]) -> float:
        """One over the chance that two tuples agree in these columns. Unlike a count of keys, it allows for skew."""
        return max(self.tuples, 1) if columns else 1


class _Sample(NamedTuple):
    values: dict[int, Words]
    """By column. One tuple of each sampled row stands for all of that row's."""
    weights: NDArray[np.float64]
    scale: float
    """The rows of the relation for each of the sample."""


class Statistics(Sizes):
    """The sample is taken when it is first needed."""

    def __init__(self, heap: Heap, relation: Relation) -> None:
        self._heap, self._home = heap, relation.home
        self._count = heap.get(self._home.rows, Descriptor.COUNT)
        self._packed = self._home.columns[-1] if self._home.is_packed and self._home.columns else None
        self._distinct: dict[frozenset[int], float] = {}
        super().__init__(relation.primary.tuple_count if relation.primary else self._count)

    def matching(self, constants: dict[int, int]) -> float:
        if not constants or not self.tuples:
            return self.tuples
        values, weights, _ = self._sample
        matches = np.logical_and.reduce([values[column] == word for column, word in constants.items()])
        # A value that the sample lacks may still be there.
        return float(self.tuples * (weights[matches].sum() + 0.5) / (weights.sum() + 0.5))

    def distinct(self, columns: frozenset[int]) -> float:
        if not columns or not self.tuples:
            return 1.0
        if columns not in self._distinct:
            values, weights, scale = self._sample
            keys = np.zeros(len(weights), np.uint64)
            for column in columns:
                keys = (keys + values[column]) * _MIXER
            order = keys.argsort()
            is_first = np.append(True, np.diff(keys[order]) != 0)
            groups, squares = np.add.reduceat(weights[order], np.flatnonzero(is_first)), np.square(weights).sum()
            within_rows = weights.sum() if self._packed in columns else squares
            pairs = within_rows * scale + (np.square(groups).sum() - squares) * scale**2
            self._distinct[columns] = min(float((weights.sum() * scale) ** 2 / pairs), self.tuples)
        return self._distinct[columns]

    @cached_property
    def _sample(self) -> _Sample:
        home, count = self._home, self._count
        # Two rows with one key meet in a sample of about the square root, as birthdays do.
        size = min(count, max(_LEAST_SAMPLE, 4 * math.isqrt(count)))
        row_draws, lane_draws = np.frombuffer(random.Random(0).randbytes(8 * size), np.uint32).reshape(2, size)
        bounds = np.arange(size + 1) * count // size
        rows = self._heap.pick(home.rows, (bounds[:-1] + row_draws % np.diff(bounds)).astype(np.uint32))
        values = {column: rows[:, position] for position, column in enumerate(home.columns)}
        if self._packed is None:
            return _Sample(values, np.ones(size), count / size)
        ranks = (rows[:, len(home.columns), None] >> np.arange(LANES, dtype=np.uint32) & 1).cumsum(axis=1)
        lanes = (ranks > (lane_draws % ranks[:, -1])[:, None]).argmax(axis=1)
        values[self._packed] = values[self._packed] + lanes.astype(np.uint32)
        return _Sample(values, ranks[:, -1].astype(np.float64), count / size)
