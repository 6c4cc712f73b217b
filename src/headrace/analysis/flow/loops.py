"""Natural loops and their nesting. A loop is named by its header, and back edges to one header make one loop."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.analysis.flow.dominance import checked_entries, immediate_dominators
from headrace.analysis.flow.dominator_trees import Forest, TreeNode
from headrace.analysis.flow.results import NamedResult
from headrace.analysis.soundness import Bound, declared, declares
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.graph import Direction, Graph, GraphBatch, Tasks, one_per_graph, own_graph, packed
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import Lists, distinct_values


@hr.struct
class _Dominance:
    parent: hr.In[hr.u32]
    preorder: hr.In[hr.u32]
    nodes: hr.In[TreeNode]


@hr.struct
class _Nest:
    enclosing: hr.Out[hr.u32]
    """The header of the innermost loop around a node, not counting a header's own."""
    is_header: hr.Out[hr.u8]
    merged: hr.Out[hr.u32]
    """Leads towards the header of the outermost loop found so far."""
    stack: hr.Out[hr.u32]


@hr.func
def _absorb(nest: _Nest, header: hr.u32, member: hr.u32, top: hr.u32) -> hr.u32:
    """Puts the member, or the outermost loop around it, in the header's loop and on the stack. Gives the new top."""
    node = member
    while nest.merged[node] != node:
        nest.merged[node] = nest.merged[nest.merged[node]]
        node = nest.merged[node]
    if node == header:
        return top
    nest.enclosing[node], nest.merged[node], nest.stack[top] = header, header, node
    return top + 1


@hr.kernel
def _find_loops(tasks: Tasks, predecessors: Lists, tree: _Dominance, nest: _Nest) -> None:
    """One invocation takes one graph. Inner loops come first, so an outer one steps over each as a single node."""
    # body(H, N) :- edge(N, H), dominates(H, N).
    # body(H, P) :- body(H, N), N != H, edge(P, N), reachable(P).
    _, first, last = own_graph(tasks)
    for node in range(first, last):
        nest.enclosing[node], nest.merged[node] = NONE, node
    for place in reversed(range(first, last)):
        header, top = tree.preorder[place], first
        for edge in range(predecessors.starts[header], predecessors.starts[header + 1]):
            source = predecessors.values[edge]
            if tree.parent[source] != NONE and tree.nodes[source].position - place < tree.nodes[header].size:
                nest.is_header[header] = 1
                top = _absorb(nest, header, source, top)
        while top > first:
            top -= 1
            node = nest.stack[top]
            for edge in range(predecessors.starts[node], predecessors.starts[node + 1]):
                if tree.parent[predecessors.values[edge]] != NONE:
                    top = _absorb(nest, header, predecessors.values[edge], top)


class Loops(NamedResult):
    def __init__(self, given: Graph | GraphBatch, enclosing: Words, is_header: Mask, device: hr.Device) -> None:
        super().__init__(given, declared(natural_loops), device.name)
        self._enclosing, self._forest = enclosing.view(np.int32), Forest(self._graphs, enclosing, device)
        self.headers: Words = where(is_header)
        self.innermost: NDArray[np.int32] = self._enclosing.copy()
        """For each node, the header of the innermost loop that holds it, or -1."""
        self.innermost[self.headers] = self.headers
        self.depth: NDArray[np.int32] = self._forest.depth + is_header
        """For each node, the number of loops that hold it."""

    def body(self, header: int) -> Words:
        """In ascending order, with the header and all inner loops."""
        return np.sort(self._forest.subtree(self._header(header)))

    def parent(self, header: int) -> int:
        """The header of the loop around this one, or -1."""
        return int(self._enclosing[self._header(header)])

    def latches(self, header: int) -> Words:
        """The sources of the loop's back edges."""
        sources = self._graphs.neighbours(Direction.BACKWARD).of(header := self._header(header))
        return distinct_values(sources[self._forest.contains(header, sources)])

    def _header(self, header: int) -> int:
        node = self._node(header, "`header`")
        if self.innermost[node] != node:
            raise InputError(f"Node {node} is not the header of a loop. Give one of `headers`.")
        return node

    def _note(self, node: int, name_of: dict[int, str]) -> str:
        header = int(self.innermost[node])
        return "" if header < 0 else f"loop {name_of[header]}, depth {self.depth[node]}"


@declares(Bound.EXACT, "the natural loops of the graph")
def natural_loops(graph_or_batch: Graph | GraphBatch, entry: ArrayLike = 0, *, device: hr.DeviceLike = None) -> Loops:
    """The cycles whose header dominates them. One with several ways in is none; `strong_components` finds those."""
    graphs, target = packed(graph_or_batch), device_for(device)
    parents = immediate_dominators(graphs, checked_entries(graphs, entry), target)
    forest = Forest(graphs, parents, target)
    tree = _Dominance(parents, forest.preorder, forest.nodes)
    enclosing, merged, stack = (target.empty(graphs.node_count) for _ in range(3))
    is_header = np.zeros(graphs.node_count, np.bool_)
    tasks, edges = one_per_graph(graphs.node_starts, target), graphs.resident_lists(Direction.BACKWARD, target)
    _find_loops.launch(tasks, edges, tree, _Nest(enclosing, is_header, merged, stack), threads=graphs.graph_count)
    return Loops(graph_or_batch, enclosing.numpy(copy=False), is_header, target)
