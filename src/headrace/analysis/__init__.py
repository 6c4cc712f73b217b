"""The analyses, over arrays. Nothing here knows a source language."""

from headrace.analysis.call_edges import merge_call_edges
from headrace.analysis.conflicts import Conflict, ConflictKind, loan_conflicts
from headrace.analysis.loans import BorrowFacts, LoanKind

__all__ = ["BorrowFacts", "Conflict", "ConflictKind", "LoanKind", "loan_conflicts", "merge_call_edges"]
