"""Call graphs, slices and taint paths for C, from LLVM bitcode."""

from headrace.c.loading import load
from headrace.c.program import Program
from headrace.checks.call_graph import Call, CallGraph, NoTarget
from headrace.checks.control_flow import ControlFlow
from headrace.checks.slices.line import Line
from headrace.checks.taint.findings import Finding, PathStep
from headrace.llvm.functions import Function
from headrace.memory.objects import MemoryObject, Pointee

__all__ = [
    "Call",
    "CallGraph",
    "ControlFlow",
    "Finding",
    "Function",
    "Line",
    "MemoryObject",
    "NoTarget",
    "PathStep",
    "Pointee",
    "Program",
    "load",
]
