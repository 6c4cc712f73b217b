"""What holds at every point of one body. Unlike the verdict, these tables are solved for every atom."""

from collections.abc import Callable
from functools import cached_property, partial

from headrace import lang as hr
from headrace.analysis.borrows.facts import LoanAt, RegionFacts
from headrace.analysis.borrows.initialization import Initialization, PartlyInitialized
from headrace.analysis.borrows.regions import Regions, drop_live, leaving_scope, use_live
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMatrix, collect
from headrace.graphs.rows import BitRows
from headrace.graphs.shards import Bits, Shard
from headrace.graphs.solver import propagate


class Tables:
    """Each has a row per point and a bit per atom, tells what holds on entry, and is solved at its first use."""

    def __init__(self, facts: RegionFacts, issue_points: LoanAt, device: hr.Device) -> None:
        self._facts, self._issue_points, self._device = facts, issue_points, device
        self._initialization = Initialization(facts, device)

    @cached_property
    def used_later(self) -> BitRows:
        return self._solve(Bits.choose(self._facts.variable_starts), partial(use_live, self._facts))

    @cached_property
    def dropped_later(self) -> BitRows:
        variables = Bits.choose(self._facts.variable_starts)
        initialized = PartlyInitialized(self._facts, self._initialization, variables, self._device)
        return self._solve(variables, partial(drop_live, self._facts, initialized))

    @cached_property
    def live_origins(self) -> BitRows:
        origins = Bits.choose(self._facts.origin_starts)
        return self._solve(origins, Regions.of_origins(self._facts, self._initialization, origins, self._device).solve)

    @cached_property
    def loans_in_scope(self) -> BitRows:
        facts, loans = self._facts, Bits.choose(self._facts.loan_starts)
        regions = Regions(facts, self._initialization, loans, self._device)

        def scope(shard: Shard) -> BitMatrix:
            region = regions.solve(shard)
            region.add(self._issue_points)
            in_region = region.words.numpy()
            arriving = leaving_scope(region, facts.issues, facts.loan_killed_at).arriving(Direction.FORWARD)
            arriving.words = shard.upload(arriving.words.numpy(copy=False) & in_region)
            return arriving

        return self._solve(loans, scope)

    @cached_property
    def maybe_uninitialized(self) -> BitRows:
        def uninitialized(shard: Shard) -> BitMatrix:
            moved, assigned = BitMatrix(shard, self._initialization.moved), self._initialization.assigned
            moved.remove(assigned)
            return propagate(moved, Direction.FORWARD, kill=BitMatrix(shard, assigned)).arriving(Direction.FORWARD)

        return self._solve(Bits.choose(self._facts.path_starts), uninitialized)

    def _solve(self, bits: Bits, solve: Callable[[Shard], BitMatrix]) -> BitRows:
        return collect(self._facts.cfgs, bits, lambda shard: [solve(shard)], 1, self._device)[0]
