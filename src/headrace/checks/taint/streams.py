"""Streams that read or write the program's own memory, so that text passes through them and is no input."""

import numpy as np

from headrace.checks.taint.arguments import Arguments, pick
from headrace.checks.taint.binding import Binding, Endpoint
from headrace.checks.taint.rules import Selector
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import NONE, Words, mask_of, where
from headrace.ops.tables import rows_at

_OPENERS = ("fmemopen", "open_memstream", "open_wmemstream", "BIO_new_mem_buf")
_WRITERS = frozenset(["fprintf", "vfprintf", "fputs", "fwrite"])
"""One function of each built-in propagator that writes to a stream."""


class MemoryStreams:
    def __init__(self, regions: Regions, calls: Calls) -> None:
        self._regions, functions = regions, regions.uses.code.functions
        opening = calls.row[calls.sites_of(where(functions.named(*_OPENERS) & ~functions.is_defined)).site]
        self._is_stream = mask_of(regions.objects(regions.set_of(opening))[0], len(regions.has_regions))
        """For each object. It points to the buffer."""

    def without_file_writes(self, binding: Binding) -> Binding:
        """What goes to a file comes back as new input, so most calls of `fprintf` need no place in the graph."""
        if not binding.entry.is_built_in or _WRITERS.isdisjoint(binding.entry.functions):
            return binding
        return binding.only(mask_of(self._streams(binding.rows).call, len(binding.rows)))

    def add_reads(self, graph: GraphBuilder, accesses: AccessLog, rows: Words, nodes: Words) -> None:
        """The buffer of each call's stream flows into its node."""
        given = self._streams(rows)
        graph.add_operands(nodes[given.call], given.slot)
        buffers, which = self._regions.dereference(self._regions.addresses(given.value))
        accesses.add(Access.READ, nodes[given.call[which]], buffers, 1)

    def inputs(self, sources: list[Endpoint]) -> list[Endpoint]:
        """Leaves out the calls of built-in sources that can only read memory."""
        calls = [each.row for each in sources if each.entry.is_built_in and each.callee != NONE]
        given, count = self._streams(np.array(calls, np.uint32)), self._regions.count
        sets = self._regions.addresses(given.value).sets
        in_memory = set(given.row[count(sets, self._is_stream) == count(sets)].tolist())
        return [each for each in sources if not (each.entry.is_built_in and each.row in in_memory)]

    def _streams(self, rows: Words) -> Arguments:
        """The arguments of these calls that may be such a stream."""
        regions = self._regions
        given = pick(regions.uses, rows if self._is_stream.any() else rows[:0], Selector("arg", is_onward=True))
        return rows_at(given, regions.count(regions.addresses(given.value).sets, self._is_stream) > 0)
