"""Which move paths may be initialised, and which may not. An assignment or a move applies to a path's descendants."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import PathAt, RegionFacts
from headrace.graphs.chains import may_hold_on_entry
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMatrix, bit_map
from headrace.graphs.shards import Bits, Shard
from headrace.graphs.solver import propagate
from headrace.ops.arrays import NONE, Mask, where
from headrace.ops.relations import join
from headrace.ops.tables import concatenated


class Initialization:
    """Both answers over-approximate what can happen at run time."""

    def __init__(self, facts: RegionFacts, device: hr.Device) -> None:
        self._facts = facts
        self._device = device
        self.assigned = PathAt(*join(facts.descendants, *facts.path_assigned_at_base))
        self.moved = PathAt(*join(facts.descendants, *facts.path_moved_at_base))

    def maybe_uninitialized(self, *queries: PathAt) -> list[Mask]:
        """For each row of each query, whether the path may be uninitialised on entry to the point."""
        # uninit_out(M, P) :- moved(M, P), !assigned(M, P).
        # uninit_out(M, Q) :- uninit_out(M, P), edge(P, Q), !assigned(M, Q).
        # uninit_in(M, Q)  :- uninit_out(M, P), edge(P, Q).
        facts, joined = self._facts, concatenated(queries)
        answers = may_hold_on_entry(
            facts.cfgs, facts.path_starts, joined, gen=self.moved, kill=self.assigned, device=self._device
        )
        return np.split(answers, np.cumsum([len(each.path) for each in queries[:-1]], dtype=np.int64))


class PartlyInitialized:
    """Where some part of each of these variables may be initialised on exit from a point."""

    def __init__(self, facts: RegionFacts, initialization: Initialization, variables: Bits, device: hr.Device) -> None:
        self._initialization = initialization
        chosen = where(variables.of_atom != NONE)
        paths, owners = join(facts.descendants, *join(facts.root_paths, chosen, chosen))
        self._paths = Bits.choose(facts.path_starts, facts.path_mask(paths))
        bits = variables.of_atom[owners]
        self._variable_of_path = bit_map(self._paths, paths, bits // 32, np.uint32(1) << bits % 32, device)

    def solve(self, variables: Shard) -> BitMatrix:
        # init_out(M, P) :- assigned(M, P).
        # init_out(M, Q) :- init_out(M, P), edge(P, Q), !moved(M, Q).
        # var_init(V, P) :- path_is_var(R, V), child*(M, R), init_out(M, P).
        initialized = BitMatrix(variables)
        for shard in variables.split(self._paths):
            assigned, moved = (
                BitMatrix(shard, self._initialization.assigned),
                BitMatrix(shard, self._initialization.moved),
            )
            initialized.add_image(propagate(assigned, Direction.FORWARD, kill=moved), self._variable_of_path)
        return initialized
