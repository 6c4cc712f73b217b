"""Dominators and post-dominators as trees that answer queries. Trees are numbered so that a subtree is a range."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.analysis.flow.dominance import checked_entries, immediate_dominators, immediate_post_dominators, parent_of
from headrace.analysis.flow.results import NamedResult
from headrace.analysis.soundness import Bound, Soundness, declared, declares
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.graph import Graph, GraphBatch, PackedGraphs, Tasks, one_per_graph, own_graph, packed
from headrace.ops.arrays import NONE, Mask, Words, indices


@hr.record
class TreeNode:
    """A node's subtree is the `size` nodes of the preorder from its `position`."""

    position: hr.u32
    size: hr.u32
    depth: hr.u32


@hr.kernel
def _number(
    tasks: Tasks,
    parents: hr.In[hr.u32],
    open_children: hr.Out[hr.u32],
    preorder: hr.Out[hr.u32],
    tree: hr.Out[TreeNode],
) -> None:
    """One invocation numbers the trees of one graph."""
    _, first, last = own_graph(tasks)
    for node in range(first, last):
        tree[node] = TreeNode(0, 1, 0)
        if parent_of(parents, node) != NONE:
            open_children[parents[node]] += 1

    # Going up, `position` is an offset from the parent, and `preorder` just has parents before their children.
    placed, next_root = last, first
    for start in range(first, last):
        node = start
        while node != NONE and open_children[node] == 0:
            placed -= 1
            preorder[placed], open_children[node] = node, NONE
            parent = parent_of(parents, node)
            if parent == NONE:
                tree[node].position = next_root
                next_root += tree[node].size
            else:
                tree[node].position = tree[parent].size
                tree[parent].size += tree[node].size
                open_children[parent] -= 1
            node = parent

    for place in range(first, last):
        node = preorder[place]
        if parent_of(parents, node) != NONE:
            tree[node].position += tree[parents[node]].position
            tree[node].depth = tree[parents[node]].depth + 1
    for node in range(first, last):
        preorder[tree[node].position] = node


class Forest:
    """Numbers trees in preorder, each graph's in its own range. A root has `NONE` or itself as its parent."""

    def __init__(self, graphs: PackedGraphs, parents: Words, device: hr.Device) -> None:
        self.preorder, self.nodes = np.empty(graphs.node_count, np.uint32), np.empty(graphs.node_count, TreeNode)
        tasks, open_children = one_per_graph(graphs.node_starts, device), device.zeros(graphs.node_count)
        _number.launch(tasks, parents, open_children, self.preorder, self.nodes, threads=graphs.graph_count)
        self.depth: NDArray[np.int32] = self.nodes["depth"].astype(np.int32)

    def subtree(self, node: int) -> Words:
        return self.preorder[self.nodes["position"][node] :][: self.nodes["size"][node]]

    def contains(self, roots: Words | int, nodes: Words) -> Mask:
        """Whether each node is in the subtree of its root."""
        is_inside: Mask = self.nodes["position"][nodes] - self.nodes["position"][roots] < self.nodes["size"][roots]
        return is_inside


class DominatorTree(NamedResult):
    """In a post-dominator tree, read "post-dominates" for "dominates"."""

    def __init__(self, given: Graph | GraphBatch, parents: Words, soundness: Soundness, device: hr.Device) -> None:
        super().__init__(given, soundness, device.name)
        self._forest = Forest(self._graphs, parents, device)
        self.parent: NDArray[np.int32] = parents.view(np.int32)
        """Each node's immediate dominator. A root has itself, and an unreachable node -1."""
        self.depth: NDArray[np.int32] = np.where(self.parent < 0, self.parent, self._forest.depth)
        """0 for a root, and -1 for an unreachable node."""

    def dominates(self, above: ArrayLike, below: ArrayLike) -> bool | Mask:
        """For two nodes, or for lists of them. A reachable node dominates itself; an unreachable one is in no pair."""
        upper, lower = self._nodes(above, "`above`"), self._nodes(below, "`below`")
        if len(upper) != len(lower) and 1 not in (len(upper), len(lower)):
            raise InputError(f"`above` has {len(upper)} nodes and `below` {len(lower)}. Give as many of each, or one.")
        holds: Mask = self._forest.contains(upper, lower) & (self.parent[lower] >= 0)
        return bool(holds[0]) if np.isscalar(above) and np.isscalar(below) else holds

    def dominated_by(self, node: int) -> Words:
        """In ascending order, itself included."""
        nodes = self._forest.subtree(self._node(node))
        return np.sort(nodes[self.parent[nodes] >= 0])

    def _nodes(self, nodes: ArrayLike, role: str) -> Words:
        return indices([nodes] if np.isscalar(nodes) else nodes, self._graphs.node_count, role)

    def _note(self, node: int, name_of: dict[int, str]) -> str:
        parent = int(self.parent[node])
        return "unreachable" if parent < 0 else "root" if parent == node else f"under {name_of[parent]}"


@declares(Bound.EXACT, "the dominators in the graph")
def dominator_tree(
    graph_or_batch: Graph | GraphBatch, entry: ArrayLike = 0, *, device: hr.DeviceLike = None
) -> DominatorTree:
    """A node dominates another if it lies on every path from the entry to it."""
    graphs, target = packed(graph_or_batch), device_for(device)
    parents = immediate_dominators(graphs, checked_entries(graphs, entry), target)
    return DominatorTree(graph_or_batch, parents, declared(dominator_tree), target)


@declares(Bound.EXACT, "the post-dominators in the graph, once each endless loop has an exit")
def post_dominator_tree(graph_or_batch: Graph | GraphBatch, *, device: hr.DeviceLike = None) -> DominatorTree:
    """A node post-dominates another if it lies on every path from that one to a virtual exit.

    Each node without successors leads to that exit, and so does one node of each endless loop. Its children are roots.
    """
    target = device_for(device)
    parents = immediate_post_dominators(packed(graph_or_batch), target)
    return DominatorTree(graph_or_batch, parents, declared(post_dominator_tree), target)
