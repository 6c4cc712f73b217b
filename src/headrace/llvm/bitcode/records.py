"""The flat records of a bitcode file, and the codes of those that we read. LLVMBitCodes.h lists them all."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.ops.arrays import Words


class UnreadableError(Exception):
    """Says only what is wrong. `read_unit` adds the name of the file, and what to do."""


class Block(IntEnum):
    INFO = 0
    MODULE = 8
    ATTRIBUTE_LISTS = 9
    ATTRIBUTE_GROUPS = 10
    CONSTANTS = 11
    FUNCTION = 12
    IDENTIFICATION = 13
    METADATA = 15
    ATTACHMENTS = 16
    TYPES = 17
    STRING_TABLE = 23


CODE_BITS = 8
"""A record's tag is its block, then its code in this many bits."""
TAG_COUNT = 32 << CODE_BITS
END = (1 << CODE_BITS) - 1
"""The code of the empty record that stands for the end of a block."""


def tag(block: Block, code: int) -> int:
    return block << CODE_BITS | code


class Tag(IntEnum):
    SET_BLOCK = tag(Block.INFO, 1)
    PRODUCER = tag(Block.IDENTIFICATION, 1)
    STRING_TABLE = tag(Block.STRING_TABLE, 1)
    DATA_LAYOUT = tag(Block.MODULE, 3)
    SECTION = tag(Block.MODULE, 5)
    VARIABLE = tag(Block.MODULE, 7)
    FUNCTION = tag(Block.MODULE, 8)
    ALIAS = tag(Block.MODULE, 14)
    SOURCE_FILE = tag(Block.MODULE, 16)
    IFUNC = tag(Block.MODULE, 18)
    MODULE_END = tag(Block.MODULE, END)
    ATTRIBUTE_LIST = tag(Block.ATTRIBUTE_LISTS, 2)
    ATTRIBUTE_GROUP = tag(Block.ATTRIBUTE_GROUPS, 3)
    SET_TYPE = tag(Block.CONSTANTS, 1)
    INTEGER = tag(Block.CONSTANTS, 4)
    WIDE_INTEGER = tag(Block.CONSTANTS, 5)
    STRING = tag(Block.CONSTANTS, 8)
    C_STRING = tag(Block.CONSTANTS, 9)
    CONSTANT_BINARY = tag(Block.CONSTANTS, 10)
    CONSTANT_CAST = tag(Block.CONSTANTS, 11)
    DATA = tag(Block.CONSTANTS, 22)
    BODY = tag(Block.FUNCTION, 1)
    LOCATION_AGAIN = tag(Block.FUNCTION, 33)
    LOCATION = tag(Block.FUNCTION, 35)
    DECLARE = tag(Block.FUNCTION, 62)
    ASSIGN = tag(Block.FUNCTION, 63)
    VALUE = tag(Block.FUNCTION, 64)
    BODY_END = tag(Block.FUNCTION, END)
    WRAPPED_VALUE = tag(Block.METADATA, 2)
    NODE = tag(Block.METADATA, 3)
    BASIC_TYPE = tag(Block.METADATA, 15)
    FILE = tag(Block.METADATA, 16)
    DERIVED_TYPE = tag(Block.METADATA, 17)
    COMPOSITE_TYPE = tag(Block.METADATA, 18)
    FUNCTION_TYPE = tag(Block.METADATA, 19)
    COMPILE_UNIT = tag(Block.METADATA, 20)
    SUBPROGRAM = tag(Block.METADATA, 21)
    TEMPLATE_TYPE = tag(Block.METADATA, 25)
    GLOBAL_VARIABLE = tag(Block.METADATA, 27)
    LOCAL_VARIABLE = tag(Block.METADATA, 28)
    STRINGS = tag(Block.METADATA, 35)
    SYMBOL_ATTACHMENT = tag(Block.METADATA, 36)
    VARIABLE_EXPRESSION = tag(Block.METADATA, 37)
    ATTACHMENT = tag(Block.ATTACHMENTS, 11)


@hr.struct
class Stream:
    """`Records`, as a kernel takes them."""

    tags: hr.In[hr.u32]
    starts: hr.In[hr.u32]
    fields: hr.In[hr.u64]

    @hr.method
    def word(self, position: hr.u32) -> hr.u32:
        return hr.u32(self.fields[position])

    @hr.method
    def field(self, record: hr.u32, position: hr.u32) -> hr.u32:
        """0 if there is no such record."""
        return self.word(self.starts[record] + position) if record < len(self.tags) else 0


@hr.func
def signed(field: hr.u64) -> hr.u64:
    """Bitcode keeps the sign in the lowest bit, and writes the least number as minus zero."""
    if field == 1:
        return hr.u64(1) << 63
    return field >> 1 if field & 1 == 0 else 0 - (field >> 1)


@dataclass(frozen=True)
class Records:
    """Record `r` has the fields from `starts[r]` to `starts[r + 1]`. A blob is two: its first byte, its length."""

    tags: Words
    starts: Words
    fields: NDArray[np.uint64]

    @property
    def stream(self) -> Stream:
        return Stream(self.tags, self.starts, self.fields)

    def lists(self, chosen: NDArray[np.bool_]) -> list[list[int]]:
        """The fields of the chosen records, which should lie close together."""
        found = np.flatnonzero(chosen)
        if not len(found):
            return []
        first = self.starts[found[0]]
        starts, ends = (self.starts[found] - first).tolist(), (self.starts[found + 1] - first).tolist()
        fields = self.fields[first : self.starts[found[-1] + 1]].tolist()
        return [fields[start:end] for start, end in zip(starts, ends, strict=True)]

    def first_fields(self, wanted: Tag) -> NDArray[np.uint64]:
        """Of the records with this tag that have any."""
        found = np.flatnonzero(self.tags == wanted.value)
        return self.fields[self.starts[found[self.starts[found] < self.starts[found + 1]]]]

    def texts(self, wanted: Tag) -> list[str]:
        return [as_text(fields) for fields in self.lists(self.tags == wanted.value)]

    def extended(self, more: list[tuple[int, list[int]]]) -> "Records":
        """With these tags and fields at the end."""
        ends = self.starts[-1] + np.cumsum([len(fields) for _, fields in more])
        return Records(
            np.append(self.tags, [each for each, _ in more]).astype(np.uint32),
            np.append(self.starts, ends).astype(np.uint32),
            np.append(self.fields, np.array([field for _, fields in more for field in fields], np.uint64)),
        )


def as_text(fields: list[int]) -> str:
    return bytes([field & 0xFF for field in fields]).decode("latin-1")
