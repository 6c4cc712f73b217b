"""Seeded inputs for the Datalog programs, in the shape of the real ones."""

import numpy as np

from benchmarks.inputs.synthetic import MEDIAN_POINTS, POINTS_PER_LOAN, control_flow, rmat_edges
from benchmarks.rule_files import Relations
from headrace.graphs.graph import PackedGraphs
from headrace.ops.arrays import Integers

# SQLite's call graph has four edges to a function. regex-syntax uses a variable at every fifth point, and has three
# universal regions to a body.
EDGES_PER_FUNCTION, POINTS_PER_VARIABLE, UNIVERSAL_REGIONS = 4, 5, 3
MODULE_SIZE = 1024


def call_edges(function_count: int) -> Relations:
    """A graph with a dense closure."""
    return {"edge": rmat_edges(function_count, EDGES_PER_FUNCTION * function_count).T}


def control_flow_edges(point_count: int) -> Relations:
    """Many small graphs, so that the result is sparse."""
    return {"edge": _bodies(point_count, np.random.default_rng(0)).edges.T}


def pointer_assignments(variable_count: int) -> Relations:
    """Each stays inside a module of variables, and they come in the proportions of SQLite's."""
    rng = np.random.default_rng(0)

    def pairs(share: float) -> Integers:
        first = rng.integers(0, variable_count, int(share * variable_count))
        return np.stack([first, first ^ rng.integers(0, min(MODULE_SIZE, variable_count), len(first))], axis=1)

    return {"address": pairs(0.3), "copy": pairs(0.25), "load": pairs(0.5), "store": pairs(0.15)}


def borrow_facts(point_count: int) -> Relations:
    """Each variable is assigned from the one before, and used soon after. Its origin and its path have its number."""
    rng = np.random.default_rng(0)
    cfgs = _bodies(point_count, rng)
    points, body_of = np.arange(point_count), cfgs.graph_of
    defined_at = points[::POINTS_PER_VARIABLE]
    variables, body = np.arange(len(defined_at)), body_of[defined_at]

    def soon_after(mean: int) -> Integers:
        return np.minimum(defined_at + rng.geometric(1 / mean, len(variables)), cfgs.node_starts[body + 1] - 1)

    def one_in(count: int, *columns: Integers) -> Integers:
        return np.stack(columns, axis=1)[::count]

    regions = len(variables) + np.arange(UNIVERSAL_REGIONS * (body_of[-1] + 1)).reshape(-1, UNIVERSAL_REGIONS)
    assigned = np.stack([variables[:-1], variables[1:], defined_at[1:]], axis=1)[body[:-1] == body[1:]]
    returned = one_in(16, variables, regions[body, 0], defined_at)
    # rustc repeats the bounds of a signature at every point.
    bounds = [np.stack([*regions[body_of, first : first + 2].T, points], axis=1) for first in range(2)]
    per_loan = POINTS_PER_LOAN // POINTS_PER_VARIABLE
    return {
        "cfg_edge": cfgs.edges.T,
        "body_point": one_in(1, body_of, points),
        "universal_region": one_in(1, regions.ravel(), np.arange(regions.size) // UNIVERSAL_REGIONS),
        # The first body does not declare one of its bounds.
        "known_placeholder_subset": np.concatenate([regions[:, :2], regions[1:, 1:]]),
        "subset_base": np.concatenate([assigned, returned, *bounds]),
        "loan_issued_at": one_in(per_loan, variables, variables, defined_at),
        "loan_killed_at": one_in(per_loan, variables, soon_after(40)),
        "loan_invalidated_at": one_in(per_loan, soon_after(20), variables),
        "var_used_at": one_in(1, variables, soon_after(20)),
        "var_defined_at": one_in(1, variables, defined_at),
        "var_dropped_at": one_in(10, variables, soon_after(40)),
        "use_of_var_derefs_origin": one_in(1, variables, variables),
        "drop_of_var_derefs_origin": one_in(10, variables, variables),
        "child_path": one_in(100, len(variables) + variables, variables),
        "path_is_var": one_in(1, variables, variables),
        "path_assigned_at_base": one_in(1, variables, defined_at),
        "path_moved_at_base": one_in(1, variables, soon_after(40)),
    }


def _bodies(point_count: int, rng: np.random.Generator) -> PackedGraphs:
    """Control-flow graphs, the last of them cut short at that many points in all."""
    cfgs = control_flow(point_count // MEDIAN_POINTS + 8, rng)
    starts = np.append(cfgs.node_starts[cfgs.node_starts < point_count], np.uint32(point_count))
    return PackedGraphs(starts, cfgs.edges[:, cfgs.edges.max(axis=0) < point_count])
