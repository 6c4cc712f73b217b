"""Random graphs, and plain searches to hold the kernels to."""

import numpy as np


def random_edges(rng, node_count):
    """Mostly a chain, like control flow, with jumps, gaps, repeats and self-loops, under shuffled node numbers."""
    if not node_count:
        return []
    names = rng.permutation(node_count).tolist()
    chain = [(node, node + 1) for node in range(node_count - 1) if rng.random() < 0.85]
    jumps = rng.integers(0, node_count, (rng.integers(0, node_count // 2 + 1), 2)).tolist()
    return [(names[source], names[target]) for source, target in chain + jumps]


def reachable(edges, sources, blocked=()):
    """The sources and all they reach. A blocked node is reached, but only left if it is a source."""
    successors = {}
    for source, target in edges:
        successors.setdefault(source, []).append(target)
    seen, pending = set(sources), list(sources)
    while pending:
        for target in successors.get(pending.pop(), ()):
            if target not in seen:
                seen.add(target)
                if target not in blocked:
                    pending.append(target)
    return seen


def flipped(edges):
    return [(target, source) for source, target in edges]


def random_pairs(rng, first_count, second_count, most):
    if not first_count or not second_count:
        return []
    return [
        tuple(pair) for pair in rng.integers(0, (first_count, second_count), (rng.integers(0, most + 1), 2)).tolist()
    ]


def joined(pairs_per_graph, first_starts, second_starts):
    """Each graph's pairs as one relation, numbered across the graphs."""
    rows = [
        (first + first_starts[graph], second + second_starts[graph])
        for graph, pairs in enumerate(pairs_per_graph)
        for first, second in pairs
    ]
    return np.array(rows, np.uint32).reshape(-1, 2).T.copy()
