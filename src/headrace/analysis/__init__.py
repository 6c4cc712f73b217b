"""The analyses, over arrays. Nothing here knows a source language."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.analysis.call_edges import merge_call_edges
    from headrace.analysis.conflicts import Conflict, ConflictKind, loan_conflicts
    from headrace.analysis.flow.accesses import Accesses
    from headrace.analysis.flow.components import strong_components
    from headrace.analysis.flow.control import control_dependence
    from headrace.analysis.flow.custom import gen_kill
    from headrace.analysis.flow.definitions import def_use_chains, reaching_definitions
    from headrace.analysis.flow.dominance import dominators
    from headrace.analysis.flow.dominator_trees import dominator_tree, post_dominator_tree
    from headrace.analysis.flow.drawing import draw
    from headrace.analysis.flow.frontiers import dominance_frontiers
    from headrace.analysis.flow.initialization import definitely_initialized
    from headrace.analysis.flow.intervals.language import Comparison, Operation, literal
    from headrace.analysis.flow.intervals.result import IndexVerdict
    from headrace.analysis.flow.intervals.solver import integer_intervals
    from headrace.analysis.flow.lattice import fixed_point
    from headrace.analysis.flow.liveness import live_variables
    from headrace.analysis.flow.loops import natural_loops
    from headrace.analysis.flow.ssa import static_single_assignment
    from headrace.analysis.flow.summaries import mod_ref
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

_MODULES = {
    "Accesses": "flow.accesses",
    "BorrowFacts": "loans",
    "Bound": "soundness",
    "Comparison": "flow.intervals.language",
    "Conflict": "conflicts",
    "ConflictKind": "conflicts",
    "Flows": "paths.flows",
    "IndexVerdict": "flow.intervals.result",
    "LoanKind": "loans",
    "Move": "paths.witnesses",
    "Operation": "flow.intervals.language",
    "Soundness": "soundness",
    "Step": "paths.witnesses",
    "Supergraph": "paths.supergraph",
    "control_dependence": "flow.control",
    "def_use_chains": "flow.definitions",
    "definitely_initialized": "flow.initialization",
    "dominance_frontiers": "flow.frontiers",
    "dominator_tree": "flow.dominator_trees",
    "dominators": "flow.dominance",
    "draw": "flow.drawing",
    "fixed_point": "flow.lattice",
    "gen_kill": "flow.custom",
    "integer_intervals": "flow.intervals.solver",
    "literal": "flow.intervals.language",
    "live_variables": "flow.liveness",
    "loan_conflicts": "conflicts",
    "merge_call_edges": "call_edges",
    "mod_ref": "flow.summaries",
    "natural_loops": "flow.loops",
    "post_dominator_tree": "flow.dominator_trees",
    "reaching_definitions": "flow.definitions",
    "realizable_flows": "paths.flows",
    "static_single_assignment": "flow.ssa",
    "strong_components": "flow.components",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports at first use, so that a command pays only for the analyses that it runs."""
        if name not in _MODULES:
            raise AttributeError(f"module 'headrace.analysis' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"headrace.analysis.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
