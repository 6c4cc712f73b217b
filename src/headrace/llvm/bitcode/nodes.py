"""Reads the fields of many metadata records at once, and follows their references."""

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.bitcode.debug import UNNUMBERED
from headrace.llvm.bitcode.records import CODE_BITS, END, Block, Records, Tag
from headrace.llvm.code import Numbers
from headrace.ops.arrays import NONE, Words, owners, starts_of, where

_IS_NUMBERED = np.array([code != END and not UNNUMBERED >> code & 1 for code in range(END + 1)])


class Nodes:
    """A field that is missing is 0, and a reference to nothing gives `null`, a record with no tag and no fields.

    Bitcode numbers the nodes of each function anew after the module's. Here those of all functions follow one another.
    """

    def __init__(self, records: Records) -> None:
        self.null = len(records.tags)
        self.tags = np.append(records.tags, np.uint32(0))
        self._starts, self._fields = np.append(records.starts, records.starts[-1]), records.fields

        counts = ((self.tags >> CODE_BITS == Block.METADATA.value) & _IS_NUMBERED[self.tags & END]).astype(np.uint32)
        strings = self.having(Tag.STRINGS)
        counts[strings] = self.field(strings, 0)
        first_node = starts_of(counts, "nodes of debug information")
        self._record = np.concatenate([[self.null], owners(first_node), [self.null]]).astype(np.uint32)
        is_string = self.tags[self._record] == Tag.STRINGS.value
        self._string = np.where(is_string, starts_of(is_string)[:-1], np.uint32(NONE))

        self._bodies = self.having(Tag.BODY)
        body_nodes = first_node[np.append(self._bodies, self.null)].astype(np.int64)
        self._shared_count = int(body_nodes[0])
        self._shifts = np.append(0, body_nodes[:-1] - self._shared_count)

    def having(self, *tags: Tag) -> Words:
        return where(np.isin(self.tags, np.array(tags, np.uint32)))

    def body_of(self, records: Words) -> NDArray[np.intp]:
        """The number of the last function body that starts before each, or -1."""
        return np.searchsorted(self._bodies, records) - 1

    def field_count(self, records: Words) -> Words:
        return self._starts[records + 1] - self._starts[records]

    def field(self, records: Words, position: int | Words) -> Numbers:
        """One that is too large to be a size or a reference is 0 too."""
        is_there = position < self.field_count(records)
        fields = np.zeros(len(records), np.uint64)
        fields[is_there] = self._fields[np.add(self._starts[records], position)[is_there]]
        return np.where(fields < 1 << 48, fields, 0).astype(np.int64)

    def reference(self, records: Words, position: int | Words) -> Words:
        """The record that the field names. Nodes name one another by their numbers plus one, and 0 is null."""
        return self._record[self._node(records, self.field(records, position))]

    def attached(self, records: Words, position: int) -> Words:
        """As `reference`, for the records that tie a node to code. They hold its plain number."""
        return self._record[self._node(records, self.field(records, position) + 1)]

    def string(self, records: Words, position: int) -> Words:
        """The number among all strings of the one that the field names, or `NONE`."""
        return self._string[self._node(records, self.field(records, position))]

    def items(self, lists: Words) -> tuple[Words, Words]:
        """For each item of these list nodes: its list's position among them, and the record that it names."""
        starts = starts_of(np.where(self.tags[lists] == Tag.NODE.value, self.field_count(lists), 0), "list items")
        owner = owners(starts)
        return owner, self.reference(lists[owner], np.arange(len(owner), dtype=np.uint32) - starts[owner])

    def _node(self, records: Words, numbers: Numbers) -> Numbers:
        shifts = np.where(numbers > self._shared_count, self._shifts[self.body_of(records) + 1], 0)
        return np.minimum(numbers + shifts, len(self._record) - 1)
