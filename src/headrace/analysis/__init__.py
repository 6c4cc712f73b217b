"""The analyses, over arrays. Nothing here knows a source language."""

from headrace.analysis.call_edges import merge_call_edges
from headrace.analysis.conflicts import Conflict, ConflictKind, loan_conflicts
from headrace.analysis.flow.components import strong_components
from headrace.analysis.flow.control import control_dependence
from headrace.analysis.flow.dominance import dominators
from headrace.analysis.flow.dominator_trees import dominator_tree, post_dominator_tree
from headrace.analysis.flow.frontiers import dominance_frontiers
from headrace.analysis.flow.loops import natural_loops
from headrace.analysis.loans import BorrowFacts, LoanKind

__all__ = [
    "BorrowFacts",
    "Conflict",
    "ConflictKind",
    "LoanKind",
    "control_dependence",
    "dominance_frontiers",
    "dominator_tree",
    "dominators",
    "loan_conflicts",
    "merge_call_edges",
    "natural_loops",
    "post_dominator_tree",
    "strong_components",
]
