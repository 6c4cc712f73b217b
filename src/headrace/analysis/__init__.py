"""The analyses, over arrays. Nothing here knows a source language."""

from headrace.analysis.call_edges import merge_call_edges
from headrace.analysis.conflicts import Conflict, ConflictKind, loan_conflicts
from headrace.analysis.flow.components import strong_components
from headrace.analysis.flow.control import control_dependence
from headrace.analysis.flow.dominance import dominators
from headrace.analysis.flow.dominator_trees import dominator_tree, post_dominator_tree
from headrace.analysis.flow.frontiers import dominance_frontiers
from headrace.analysis.flow.intervals.language import Comparison, Operation, literal
from headrace.analysis.flow.intervals.result import IndexVerdict
from headrace.analysis.flow.intervals.solver import integer_intervals
from headrace.analysis.flow.loops import natural_loops
from headrace.analysis.flow.ssa import static_single_assignment
from headrace.analysis.loans import BorrowFacts, LoanKind

__all__ = [
    "BorrowFacts",
    "Comparison",
    "Conflict",
    "ConflictKind",
    "IndexVerdict",
    "LoanKind",
    "Operation",
    "control_dependence",
    "dominance_frontiers",
    "dominator_tree",
    "dominators",
    "integer_intervals",
    "literal",
    "loan_conflicts",
    "merge_call_edges",
    "natural_loops",
    "post_dominator_tree",
    "static_single_assignment",
    "strong_components",
]
