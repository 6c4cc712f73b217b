"""Merges each cycle of the copy graph into one node, and plans a wave over the acyclic graph that is left."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.propagation import Wave
from headrace.graphs.components import components_of
from headrace.ops.arrays import NONE, Words
from headrace.ops.relations import Lists, group


@hr.struct
class _Components:
    sources: Lists
    """The sources of the edges into each old node."""
    members: Lists
    """The old nodes of each new one."""
    renamed: hr.In[hr.u32]


@hr.kernel
def _condense(
    graph: _Components, seeds: Lists, seen_by: hr.Out[hr.u32], kept: hr.Out[hr.u32], count: hr.Out[hr.u32], wave: Wave
) -> None:
    """One invocation lists the edges between new nodes, each once, and those that the wave will follow."""
    edges, reads, half = 0, 0, len(kept) // 2
    for node in range(len(wave.levels)):
        seen_by[node], level = node, 0
        for member in range(graph.members.starts[node], graph.members.starts[node + 1]):
            old = graph.members.values[member]
            for edge in range(graph.sources.starts[old], graph.sources.starts[old + 1]):
                source = graph.renamed[graph.sources.values[edge]]
                if seen_by[source] == node:
                    continue
                seen_by[source], kept[edges], kept[half + edges] = node, source, node
                edges += 1
                if wave.levels[source] != 0:
                    wave.sources[reads], level = source, max(level, wave.levels[source] + 1)
                    reads += 1
        for seed in range(seeds.starts[node], seeds.starts[node + 1]):
            wave.sources[reads], level = len(wave.levels) + seeds.values[seed], max(level, 1)
            reads += 1
        wave.levels[node], wave.starts[node + 1] = level, reads
    count[0] = edges


class Condensation:
    """`renamed` gives each node's new number, which is below `count`. Every edge then leads to a higher node."""

    def __init__(self, node_count: int, sources: Words, targets: Words) -> None:
        self._sources = group(node_count, targets, sources)
        self.renamed, self.count = components_of(self._sources)

    def plan(self, receivers: Words) -> tuple[Words, Wave]:
        """The edges between new nodes, and the wave from the receivers. Receiver `i` also reads slot `count + i`."""
        sources, members, seeds = self._sources, group(self.count, self.renamed), group(self.count, receivers)
        graph = _Components(Lists(sources.starts, sources.values), Lists(members.starts, members.values), self.renamed)
        kept, count = np.empty((2, len(sources.values)), np.uint32), np.zeros(1, np.uint32)
        reads = np.empty(len(sources.values) + len(receivers), np.uint32)
        wave = Wave(np.empty(self.count, np.uint32), np.zeros(self.count + 1, np.uint32), reads)
        seen_by = np.full(self.count, NONE, np.uint32)
        _condense.launch(graph, Lists(seeds.starts, seeds.values), seen_by, kept, count, wave, threads=1, device="cpu")
        return kept[:, : count[0]], wave
