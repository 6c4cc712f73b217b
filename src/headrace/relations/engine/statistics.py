"""Estimates for the planner, from a sample of a relation's rows."""

import math
import random

import numpy as np

from headrace.relations.engine.heap import Heap
from headrace.relations.engine.machine import LANES, Descriptor
from headrace.relations.engine.tables import Relation

_LEAST_SAMPLE = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Statistics:
    """One tuple of each sampled row stands for all of that row's."""

    def __init__(self, heap: Heap, relation: Relation) -> None:
        home = relation.home
        count = heap.get(home.rows, Descriptor.COUNT)
        # Two rows with one key meet in a sample of about the square root, as birthdays do.
        size = min(count, max(_LEAST_SAMPLE, 4 * math.isqrt(count)))
        draws = np.frombuffer(random.Random(0).randbytes(8 * size), np.uint32).reshape(2, size)
        bounds = np.arange(size + 1) * count // max(size, 1)
        rows = heap.pick(home.rows, (bounds[:-1] + draws[0] % np.diff(bounds)).astype(np.uint32))

        self.tuples = relation.primary.tuple_count if relation.primary else count
        self.tuples_per_row = max(self.tuples, 1) / max(count, 1)
        self._values = {column: rows[:, position] for position, column in enumerate(home.columns)}
        self._packed = home.columns[-1] if home.is_packed and home.columns else None
        self._weights, self._scale = np.ones(size), count / max(size, 1)
        self._distinct: dict[frozenset[int], float] = {}
        if self._packed is not None:
            ranks = (rows[:, len(home.columns), None] >> np.arange(LANES, dtype=np.uint32) & 1).cumsum(axis=1)
            self._weights = ranks[:, -1].astype(np.float64)
            lanes = (ranks > (draws[1] % ranks[:, -1])[:, None]).argmax(axis=1)
            self._values[self._packed] = self._values[self._packed] + lanes.astype(np.uint32)

    def matching(self, constants: dict[int, int]) -> float:
        """The tuples that have these words in these columns. A value that the sample lacks may still be there."""
        if not constants or not self.tuples:
            return self.tuples
        matches = np.logical_and.reduce([self._values[column] == word for column, word in constants.items()])
        return float(self.tuples * (self._weights[matches].sum() + 0.5) / (self._weights.sum() + 0.5))

    def distinct(self, columns: frozenset[int]) -> float:
        """One over the chance that two tuples agree in these columns. Unlike a count of keys, it allows for skew."""
        if not columns or not self.tuples:
            return 1.0
        if columns not in self._distinct:
            keys, weights = np.zeros(len(self._weights), np.uint64), self._weights
            for column in columns:
                keys = (keys + self._values[column]) * _MIXER
            order = keys.argsort()
            is_first = np.append(True, np.diff(keys[order]) != 0)
            groups, squares = np.add.reduceat(weights[order], np.flatnonzero(is_first)), np.square(weights).sum()
            within_rows = weights.sum() if self._packed in columns else squares
            pairs = within_rows * self._scale + (np.square(groups).sum() - squares) * self._scale**2
            self._distinct[columns] = min(float((weights.sum() * self._scale) ** 2 / pairs), self.tuples)
        return self._distinct[columns]
