"""Dominance, control dependence and loops straight from their definitions, on plain sets."""

from itertools import pairwise

import numpy as np

from headrace.graphs import GraphBatch
from tests.graphs.samples import flipped, random_edges, reachable

AWKWARD = [
    (0, []),
    (1, []),
    (1, [(0, 0), (0, 0)]),
    (3, [(0, 1), (0, 2), (1, 2), (2, 1)]),
    (4, [(0, 1), (1, 0), (1, 2), (1, 2), (3, 2), (3, 3)]),
    (6, [(0, 1), (0, 2), (0, 3), (3, 4), (4, 3), (4, 5), (5, 5)]),
    (0, []),
]


def nested_edges(rng, size):
    """A path with short jumps, most of them back, since loops seldom nest in a graph of random edges."""
    names, sources = rng.permutation(size).tolist(), rng.integers(0, size, size // 2)
    jumps = zip(sources, (sources + rng.integers(-5, 3, len(sources))).clip(0, size - 1), strict=True)
    return [*pairwise(names), *((names[source], names[target]) for source, target in jumps)]


class Sample:
    """Awkward and random graphs in one batch, with an entry for each."""

    def __init__(self, seed, count=25, largest=16):
        rng = np.random.default_rng(seed)
        self.graphs, self.entries = list(AWKWARD), [0] * len(AWKWARD)
        for size in rng.integers(1, largest, count).tolist():
            makers = [[random_edges], [random_edges] * 2, [nested_edges]][rng.integers(3)]
            edges = [edge for make in makers for edge in make(rng, size)]
            self.graphs.append((size, edges))
            self.entries.append(edges[0][0] if edges else 0)
        sizes = [size for size, _ in self.graphs]
        self.starts = np.cumsum([0, *sizes]).tolist()
        rows = [(a + first, b + first) for first, _, edges, _ in self for a, b in edges]
        self.batch = GraphBatch.from_edges(sizes, rows)

    def __iter__(self):
        """Each graph's first node in the batch, size, edges and entry."""
        for first, (size, edges), entry in zip(self.starts, self.graphs, self.entries, strict=False):
            yield first, size, edges, entry


def dominator_sets(size, edges, roots):
    """For each node that the roots reach, the nodes without which they would not."""
    found = {node: set() for node in reachable(edges, roots) if node < size}
    for removed in found:
        rest = reachable([edge for edge in edges if removed not in edge], set(roots) - {removed})
        for node in found.keys() - rest:
            found[node].add(removed)
    return found


def immediate(sets):
    """The strict dominator that has most dominators itself, or else the node."""
    return {node: max(own - {node}, key=lambda each: len(sets[each]), default=node) for node, own in sets.items()}


def frontier(edges, sets):
    return {
        (node, target)
        for source, target in edges
        for node in sets.get(source, ())
        if node == target or node not in sets[target]
    }


def exit_nodes(size, edges):
    def search(node, order):
        order.append(node)
        for target in sorted((target for source, target in edges if source == node), reverse=True):
            if target not in order:
                search(target, order)
        return order

    reached = [reachable(edges, [node]) for node in range(size)]
    closed = [own for node, own in enumerate(reached) if all(node in reached[other] for other in own)]
    return {search(min(own), [])[-1] for own in closed}


def post_dominator_sets(size, edges):
    return dominator_sets(size, flipped(edges), exit_nodes(size, edges))


def dependences(size, edges):
    return {(branch, node) for node, branch in frontier(flipped(edges), post_dominator_sets(size, edges))}


def loop_bodies(size, edges, entry):
    """By header: what reaches one of its back edges without passing it."""
    sets, bodies = dominator_sets(size, edges, [entry]), {}
    for source, header in edges:
        if header in sets.get(source, ()):
            inside = [(b, a) for a, b in edges if b != header and a in sets]
            bodies.setdefault(header, {header}).update(reachable(inside, [source]))
    return bodies
