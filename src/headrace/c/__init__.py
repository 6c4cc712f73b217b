"""Call graphs, slices and taint paths for C, from LLVM bitcode."""

from headrace.c.call_graph import Call, CallGraph, Function, NoTarget
from headrace.c.flow import ControlFlow
from headrace.c.loading import load
from headrace.c.objects import MemoryObject, Pointee
from headrace.c.program import Program
from headrace.c.slicing import Line
from headrace.c.taint.findings import Finding, PathStep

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
