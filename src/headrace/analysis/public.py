"""The public names of `headrace.analysis`."""

from headrace.analysis.call_edges import merge_call_edges
from headrace.analysis.conflicts import Conflict, ConflictKind, loan_conflicts
from headrace.analysis.flow.accesses import Accesses
from headrace.analysis.flow.components import strong_components
from headrace.analysis.flow.custom import gen_kill, mod_ref
from headrace.analysis.flow.dominance import dominators
from headrace.analysis.flow.dominator_trees import dominator_tree, post_dominator_tree
from headrace.analysis.flow.frontiers import control_dependence, dominance_frontiers
from headrace.analysis.flow.intervals.language import Comparison, Operation, literal
from headrace.analysis.flow.intervals.result import IndexVerdict
from headrace.analysis.flow.intervals.solver import integer_intervals
from headrace.analysis.flow.lattice import fixed_point
from headrace.analysis.flow.loops import natural_loops
from headrace.analysis.flow.results import draw
from headrace.analysis.flow.ssa import static_single_assignment
from headrace.analysis.flow.variables import (
    def_use_chains,
    definitely_initialized,
    live_variables,
    reaching_definitions,
)
from headrace.analysis.loans import BorrowFacts, LoanKind
from headrace.analysis.paths.flows import Flows, realizable_flows
from headrace.analysis.paths.supergraph import Supergraph
from headrace.analysis.paths.witnesses import Move, Step
from headrace.analysis.soundness import Bound, Soundness

__all__ = [
    "Accesses",
    "BorrowFacts",
    "Bound",
    "Comparison",
    "Conflict",
    "ConflictKind",
    "Flows",
    "IndexVerdict",
    "LoanKind",
    "Move",
    "Operation",
    "Soundness",
    "Step",
    "Supergraph",
    "control_dependence",
    "def_use_chains",
    "definitely_initialized",
    "dominance_frontiers",
    "dominator_tree",
    "dominators",
    "draw",
    "fixed_point",
    "gen_kill",
    "integer_intervals",
    "literal",
    "live_variables",
    "loan_conflicts",
    "merge_call_edges",
    "mod_ref",
    "natural_loops",
    "post_dominator_tree",
    "reaching_definitions",
    "realizable_flows",
    "static_single_assignment",
    "strong_components",
]
