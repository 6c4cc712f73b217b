"""The input of the region-based borrow rules, for many bodies at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headrace.graphs.graph import PackedGraphs
from headrace.ops.arrays import Words
from headrace.ops.relations import Multimap, closure, group


@dataclass(frozen=True)
class RegionFacts:
    """Relations over points, origins, loans, variables and move paths.

    The atoms of each kind are numbered across all bodies: body `b` owns the points from `point_starts[b]` up to
    `point_starts[b + 1]`, and likewise the other kinds. A relation is a C-contiguous array with one row per column,
    so `variables, points = facts.var_used_at`. Its tuples are grouped by body, in body order, and may repeat.
    """

    point_starts: Words
    origin_starts: Words
    loan_starts: Words
    variable_starts: Words
    path_starts: Words

    cfg_edge: Words  # point, point
    loan_issued_at: Words  # origin, loan, point
    loan_killed_at: Words  # loan, point
    loan_invalidated_at: Words  # loan, point
    outlives: Words  # origin, origin
    universal_region: Words  # origin
    known_placeholder_subset: Words  # origin, origin
    var_used_at: Words  # variable, point
    var_defined_at: Words  # variable, point
    var_dropped_at: Words  # variable, point
    use_of_var_derefs_origin: Words  # variable, origin
    drop_of_var_derefs_origin: Words  # variable, origin
    child_path: Words  # child, parent
    path_is_var: Words  # path, variable
    path_assigned_at_base: Words  # path, point
    path_moved_at_base: Words  # path, point
    path_accessed_at_base: Words  # path, point

    @cached_property
    def cfgs(self) -> PackedGraphs:
        return PackedGraphs(self.point_starts, self.cfg_edge)

    @cached_property
    def outlives_graphs(self) -> PackedGraphs:
        return PackedGraphs(self.origin_starts, self.outlives)

    @cached_property
    def descendants(self) -> Multimap:
        """Each path itself, then all paths inside it."""
        children, parents = self.child_path
        count = int(self.path_starts[-1])
        return closure(group(count, parents, children), np.arange(count, dtype=np.uint32))

    @cached_property
    def root_paths(self) -> Multimap:
        """The path of each variable."""
        paths, variables = self.path_is_var
        return group(int(self.variable_starts[-1]), variables, paths)
