"""Any per-node result, drawn on its graph."""

from collections.abc import Sequence

from headrace.errors import InputError
from headrace.escaping import quoted
from headrace.graphs.graph import Graph, packed


def draw(graph: Graph, notes: Sequence[str], *, names: Sequence[str] | None = None) -> str:
    """The graph in Graphviz's DOT language. Each node shows its name, by default its number, above its note."""
    if not isinstance(graph, Graph):
        raise InputError(f"A {type(graph).__name__} is no `Graph`. From a batch, pick one with `batch[index]`.")
    titles = range(graph.node_count) if names is None else names
    for role, given in (("notes", notes), ("names", titles)):
        if len(given) != graph.node_count:
            raise InputError(f"The graph has {graph.node_count} nodes but {len(given)} {role}. Give one per node.")
    labels = (f"{title}\n{note}".removesuffix("\n") for title, note in zip(titles, notes, strict=True))
    nodes = "".join(f"  {node} [label={quoted(label)}];\n" for node, label in enumerate(labels))
    edges = "".join(f"  {source} -> {target};\n" for source, target in packed(graph).edges.T.tolist())
    return f"digraph {{\n  node [shape=box];\n{nodes}{edges}}}\n"
