"""Trees over the nodes of graphs, numbered so that a subtree is a range."""

from dataclasses import dataclass

from headrace import lang as hr
from headrace.graphs.graph import PackedGraphs, Tasks, one_per_graph, own_graph
from headrace.ops.arrays import NONE, Words


@dataclass(frozen=True)
class Forest:
    """A node's subtree is the `size` nodes of `preorder` from its `position`. Each graph keeps to its own part."""

    preorder: Words
    position: Words
    size: Words
    depth: Words

    def subtree(self, node: int) -> Words:
        return self.preorder[self.position[node] :][: self.size[node]]


@hr.struct
class _Numbers:
    preorder: hr.Out[hr.u32]
    position: hr.Out[hr.u32]
    size: hr.Out[hr.u32]
    depth: hr.Out[hr.u32]


@hr.func
def parent_of(parents: hr.In[hr.u32], node: hr.u32) -> hr.u32:
    """`NONE` for a root, which may be given as its own parent."""
    return NONE if parents[node] == node else parents[node]


@hr.kernel
def _number(tasks: Tasks, parents: hr.In[hr.u32], open_children: hr.Out[hr.u32], out: _Numbers) -> None:
    """One invocation numbers the trees of one graph."""
    _, first, last = own_graph(tasks)
    for node in range(first, last):
        out.size[node] = 1
        if parent_of(parents, node) != NONE:
            open_children[parents[node]] += 1

    # Going up, `position` is an offset from the parent, and `preorder` just has parents before their children.
    placed, next_root = last, first
    for start in range(first, last):
        node = start
        while node != NONE and open_children[node] == 0:
            placed -= 1
            out.preorder[placed], open_children[node] = node, NONE
            parent = parent_of(parents, node)
            if parent == NONE:
                out.position[node] = next_root
                next_root += out.size[node]
            else:
                out.position[node] = out.size[parent]
                out.size[parent] += out.size[node]
                open_children[parent] -= 1
            node = parent

    for place in range(first, last):
        node = out.preorder[place]
        if parent_of(parents, node) != NONE:
            out.position[node] += out.position[parents[node]]
            out.depth[node] = out.depth[parents[node]] + 1
    for node in range(first, last):
        out.preorder[out.position[node]] = node


def number_forest(graphs: PackedGraphs, parents: Words, device: hr.Device) -> Forest:
    """A root has `NONE` or itself as its parent."""
    open_children, *arrays = (device.zeros(graphs.node_count) for _ in range(5))
    tasks = one_per_graph(graphs.node_starts, device)
    _number.launch(tasks, parents, open_children, _Numbers(*arrays), threads=graphs.graph_count)
    return Forest(*(array.numpy(copy=False) for array in arrays))
