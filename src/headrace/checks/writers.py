"""Which instructions may have stored what another one loads, in any order of execution."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from headrace.checks.slices.data import add_data
from headrace.checks.slices.line import Line
from headrace.checks.slices.source_lines import SourceLines
from headrace.memory.dependence.accesses import Access, adds_data
from headrace.memory.dependence.addresses import AddressSets
from headrace.memory.dependence.externals import add_foreign_accesses
from headrace.memory.dependence.footprints import find_footprints
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.pointers.builder import Origin
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words
from headrace.ops.relations import Multimap, distinct, distinct_values, group, join


class Writers:
    """The relation between reads and writes, kept as its factors, since the whole may be their product."""

    # writer(Read, Write) :- reads(Read, A), member(A, Region), member(B, Region), writes(Write, B).

    def __init__(self, program: AnalysedProgram) -> None:
        with program.stage("Finding writers"):
            graph = GraphBuilder(program.uses)
            accesses, regions = add_data(graph, program)
            add_foreign_accesses(accesses, regions)
            memory, addresses = accesses.memory.rows, AddressSets.concatenated(accesses.addresses)
            found = find_footprints(regions, addresses, memory.size, memory.kind != Access.READ)

            is_local = regions.count(addresses.sets, regions.lowered.object_origin == Origin.LOCAL) > 0
            is_read = (memory.kind == Access.READ) & ~(is_local & addresses.is_direct)
            pairs = np.stack([found.footprint, graph.nodes.rows.row[memory.node][found.access]])
            self._writes = group(found.count, *distinct(pairs[:, adds_data(memory.kind)[found.access]]))

            footprint, region = found.members.footprint, found.members.region
            is_written = (self._writes.counts[footprint] > 0) & ~regions.is_constant[regions.object_of][region]
            self._writing = group(len(regions.object_of), region[is_written], footprint[is_written])
            is_useful = self._writing.counts[region] > 0
            self._regions = group(found.count, footprint[is_useful], region[is_useful])
            self.reads = distinct(pairs[:, is_read[found.access] & (self._regions.counts[found.footprint] > 0)])
            """Footprints, and the instructions that read them."""

    def of(self, footprints: Words) -> Words:
        """The instructions that may write any part of these footprints, in ascending order."""
        return _image(self._writes, _image(self._writing, _image(self._regions, footprints)))


def _image(multimap: Multimap, keys: Words) -> Words:
    return distinct_values(join(multimap, keys)[0])


def by_footprints(footprints: Words, readers: Words) -> dict[tuple[int, ...], list[int]]:
    """Groups the readers that read the same footprints, and so have the same writers."""
    read, groups = defaultdict(list), defaultdict(list)
    for footprint, reader in distinct(np.stack([footprints, readers])).T.tolist():
        read[reader].append(footprint)
    for reader, each in read.items():
        groups[tuple(each)].append(reader)
    return groups


class _WriterLines:
    def __init__(self, program: AnalysedProgram) -> None:
        self._writers, self._source = program.cached(Writers), program.cached(SourceLines)
        footprints, lines = self._writers.reads[0], self._source.of_row[self._writers.reads[1]]
        groups = by_footprints(footprints[lines != NONE], lines[lines != NONE])
        self._footprints_of = {line: key for key, readers in groups.items() for line in readers}
        self._lines = np.array(self._source.describe(np.arange(len(self._source), dtype=np.uint32)), object)
        self._writing = lru_cache(maxsize=1024)(self._find)

    def _find(self, footprints: tuple[int, ...]) -> Words:
        lines = distinct_values(self._source.of_row[self._writers.of(np.array(footprints, np.uint32))])
        return lines.compress(lines != NONE)

    def of(self, line: int) -> list[Line]:
        numbers = self._writing(self._footprints_of.get(line, ()))
        lines: list[Line] = self._lines[numbers].tolist()
        for index in np.flatnonzero(numbers == line):
            lines[index] = replace(lines[index], is_criterion=True)
        return lines


def writer_lines(program: AnalysedProgram, file: str, line: int) -> list[Line]:
    found = program.cached(SourceLines).between(file, line, line)
    return program.cached(_WriterLines).of(found[0]) if found else []
