"""What holds at every point of one body. A verdict solves only for what can matter, and these for every atom."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import RegionFacts
from headrace.analysis.borrows.initialization import Initialization, PartlyInitialized
from headrace.analysis.borrows.regions import Regions, drop_live, use_live
from headrace.analysis.borrows.scopes import leaving_scope
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.rows import BitRows
from headrace.graphs.shards import Bits, Shard, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Words


class Tables:
    """Each has a row per point and a bit per atom, tells what holds on entry, and is solved at its first use."""

    def __init__(self, facts: RegionFacts, issue_points: Words, device: hr.Device) -> None:
        self._facts, self._issue_points, self._device = facts, issue_points, device
        self._initialization = Initialization(facts, device)

    @cached_property
    def used_later(self) -> BitRows:
        variables = Bits.choose(self._facts.variable_starts)
        return self._rows(variables, self._solve(variables, lambda shard: use_live(self._facts, shard)))

    @cached_property
    def dropped_later(self) -> BitRows:
        facts, variables = self._facts, Bits.choose(self._facts.variable_starts)
        initialized = PartlyInitialized(facts, self._initialization, variables, self._device)
        return self._rows(variables, self._solve(variables, lambda shard: drop_live(facts, initialized, shard)))

    @cached_property
    def live_origins(self) -> BitRows:
        origins = Bits.choose(self._facts.origin_starts)
        regions = Regions.of_origins(self._facts, self._initialization, origins, self._device)
        return self._rows(origins, self._solve(origins, regions.solve))

    @cached_property
    def loans_in_scope(self) -> BitRows:
        facts, loans = self._facts, Bits.choose(self._facts.loan_starts)
        regions = Regions(facts, self._initialization, loans, self._device)

        def region(shard: Shard) -> BitMatrix:
            matrix = regions.solve(shard)
            matrix.add(shard.facts(self._issue_points))
            return matrix

        def leaving(shard: Shard) -> BitMatrix:
            return leaving_scope(region(shard), facts.loan_issued_at[1:], facts.loan_killed_at)

        return self._rows(loans, self._solve(loans, region) & self._arriving(self._solve(loans, leaving)))

    @cached_property
    def maybe_uninitialized(self) -> BitRows:
        paths = Bits.choose(self._facts.path_starts)

        def leaving(shard: Shard) -> BitMatrix:
            assigned = shard.facts(self._initialization.assigned)
            moved = BitMatrix(shard, shard.facts(self._initialization.moved))
            moved.remove(assigned)
            return propagate(moved, Direction.FORWARD, kill=BitMatrix(shard, assigned))

        return self._rows(paths, self._arriving(self._solve(paths, leaving)))

    def _solve(self, bits: Bits, solve: Callable[[Shard], BitMatrix]) -> Words:
        cfgs = self._facts.cfgs
        word_starts = bits.word_starts(cfgs)
        words = np.empty(word_starts[-1], np.uint32)
        for shard in shards(cfgs, bits, self._device):
            shard.download(solve(shard).words, words, word_starts)
        return words.reshape(cfgs.node_count, bits.column_count)

    def _arriving(self, leaving: Words) -> Words:
        sources, targets = self._facts.cfg_edge
        arriving = np.zeros_like(leaving)
        np.bitwise_or.at(arriving, targets, leaving[sources])
        return arriving

    def _rows(self, bits: Bits, words: Words) -> BitRows:
        return BitRows(words.reshape(-1), np.diff(self._facts.point_starts), bits.counts, self._device.name)
