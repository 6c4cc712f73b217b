"""The input of the region-based borrow rules, for many bodies at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace.graphs.graph import PackedGraphs
from headrace.ops.arrays import Mask, Words, mask_of
from headrace.ops.relations import Multimap, closure, group


class CfgEdges(NamedTuple):
    source: Words
    target: Words


class Issues(NamedTuple):
    origin: Words
    loan: Words
    point: Words


class LoanAt(NamedTuple):
    loan: Words
    point: Words


class VariableAt(NamedTuple):
    variable: Words
    point: Words


class PathAt(NamedTuple):
    path: Words
    point: Words


class Origins(NamedTuple):
    origin: Words


class Outlives(NamedTuple):
    longer: Words
    shorter: Words


class Subsets(NamedTuple):
    """Outlives constraints, each with the point that requires it."""

    longer: Words
    shorter: Words
    point: Words


class VariableOrigins(NamedTuple):
    variable: Words
    origin: Words


class ChildPaths(NamedTuple):
    child: Words
    parent: Words


class RootPaths(NamedTuple):
    path: Words
    variable: Words


@dataclass(frozen=True)
class RegionFacts:
    """Relations over points, origins, loans, variables and move paths, under the names that Polonius gives them.

    The atoms of each kind are numbered across all bodies: body `b` owns the points from `point_starts[b]` up to
    `point_starts[b + 1]`, and likewise the other kinds. A relation's rows are grouped by body, in body order, and may
    repeat.
    """

    point_starts: Words
    origin_starts: Words
    loan_starts: Words
    variable_starts: Words
    path_starts: Words

    cfg_edge: CfgEdges
    loan_issued_at: Issues
    loan_killed_at: LoanAt
    loan_invalidated_at: LoanAt
    outlives: Outlives
    universal_region: Origins
    known_placeholder_subset: Outlives
    var_used_at: VariableAt
    var_defined_at: VariableAt
    var_dropped_at: VariableAt
    use_of_var_derefs_origin: VariableOrigins
    drop_of_var_derefs_origin: VariableOrigins
    child_path: ChildPaths
    path_is_var: RootPaths
    path_assigned_at_base: PathAt
    path_moved_at_base: PathAt
    path_accessed_at_base: PathAt

    @property
    def issues(self) -> LoanAt:
        return LoanAt(self.loan_issued_at.loan, self.loan_issued_at.point)

    def origin_mask(self, origins: Words) -> Mask:
        return mask_of(origins, int(self.origin_starts[-1]))

    def loan_mask(self, loans: Words) -> Mask:
        return mask_of(loans, int(self.loan_starts[-1]))

    def variable_mask(self, variables: Words) -> Mask:
        return mask_of(variables, int(self.variable_starts[-1]))

    def path_mask(self, paths: Words) -> Mask:
        return mask_of(paths, int(self.path_starts[-1]))

    @cached_property
    def is_universal(self) -> Mask:
        return self.origin_mask(self.universal_region.origin)

    @cached_property
    def cfgs(self) -> PackedGraphs:
        return PackedGraphs(self.point_starts, np.stack(self.cfg_edge))

    @cached_property
    def outlives_graphs(self) -> PackedGraphs:
        return PackedGraphs(self.origin_starts, np.stack(self.outlives))

    @cached_property
    def descendants(self) -> Multimap:
        """Each path itself, then all paths inside it."""
        count = int(self.path_starts[-1])
        return closure(group(count, self.child_path.parent, self.child_path.child), np.arange(count, dtype=np.uint32))

    @cached_property
    def root_paths(self) -> Multimap:
        """The path of each variable."""
        return group(int(self.variable_starts[-1]), self.path_is_var.variable, self.path_is_var.path)
