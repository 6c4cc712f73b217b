"""Graphs, reachability, and the fixed-point machinery under the analyses."""

from headrace.graphs.graph import Graph, GraphBatch
from headrace.graphs.reachability import reach
from headrace.graphs.rows import BitRows

__all__ = ["BitRows", "Graph", "GraphBatch", "reach"]
