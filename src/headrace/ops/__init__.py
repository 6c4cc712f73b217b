"""The standard operations, over plain arrays, and the means to declare and check more."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.ops.bitset import (
        bitset_and,
        bitset_and_not,
        bitset_from_indices,
        bitset_or,
        bitset_popcount,
        bitset_subset,
        bitset_to_indices,
    )
    from headrace.ops.conformance import check
    from headrace.ops.csr import csr_build, csr_transpose
    from headrace.ops.data_movement import broadcast, compact, gather, partition, scatter, transpose
    from headrace.ops.declaration import array_op, scalar_op
    from headrace.ops.decoding import base64_decode, hex_decode
    from headrace.ops.hashing import crc32, fnv1a, sha256
    from headrace.ops.laws import Law
    from headrace.ops.primitive.arithmetic import (
        absolute,
        add,
        clamp,
        floor_divide,
        gcd,
        lcm,
        maximum,
        minimum,
        multiply,
        negate,
        remainder,
        saturating_add,
        saturating_subtract,
        subtract,
    )
    from headrace.ops.primitive.bitwise import (
        bitwise_and,
        bitwise_not,
        bitwise_or,
        bitwise_xor,
        clz,
        ctz,
        extract_bits,
        insert_bits,
        popcount,
        reverse_bits,
        rotate_left,
        rotate_right,
        shift_left,
        shift_right,
    )
    from headrace.ops.primitive.comparison import equal, greater, greater_equal, less, less_equal, not_equal, select
    from headrace.ops.primitive.floating import ceil, divide, floor, is_nan, sqrt, trunc
    from headrace.ops.reduce.histogram import histogram
    from headrace.ops.reduce.segmented import segmented_reduce
    from headrace.ops.reduce.whole import all, any, argmax, count, max, min, sum
    from headrace.ops.scan import prefix_sum
    from headrace.ops.searching import search
    from headrace.ops.sorting import sort, sort_by_key, unique
    from headrace.ops.traversal import bfs_levels, reachability
    from headrace.ops.utf8 import utf8_validate

__all__ = [
    "Law",
    "absolute",
    "add",
    "all",
    "any",
    "argmax",
    "array_op",
    "base64_decode",
    "bfs_levels",
    "bitset_and",
    "bitset_and_not",
    "bitset_from_indices",
    "bitset_or",
    "bitset_popcount",
    "bitset_subset",
    "bitset_to_indices",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "broadcast",
    "ceil",
    "check",
    "clamp",
    "clz",
    "compact",
    "count",
    "crc32",
    "csr_build",
    "csr_transpose",
    "ctz",
    "divide",
    "equal",
    "extract_bits",
    "floor",
    "floor_divide",
    "fnv1a",
    "gather",
    "gcd",
    "greater",
    "greater_equal",
    "hex_decode",
    "histogram",
    "insert_bits",
    "is_nan",
    "lcm",
    "less",
    "less_equal",
    "max",
    "maximum",
    "min",
    "minimum",
    "multiply",
    "negate",
    "not_equal",
    "partition",
    "popcount",
    "prefix_sum",
    "reachability",
    "remainder",
    "reverse_bits",
    "rotate_left",
    "rotate_right",
    "saturating_add",
    "saturating_subtract",
    "scalar_op",
    "scatter",
    "search",
    "segmented_reduce",
    "select",
    "sha256",
    "shift_left",
    "shift_right",
    "sort",
    "sort_by_key",
    "sqrt",
    "subtract",
    "sum",
    "transpose",
    "trunc",
    "unique",
    "utf8_validate",
]

_MODULES = (
    "bitset",
    "conformance",
    "csr",
    "data_movement",
    "declaration",
    "decoding",
    "hashing",
    "laws",
    "primitive.arithmetic",
    "primitive.bitwise",
    "primitive.comparison",
    "primitive.floating",
    "reduce.histogram",
    "reduce.segmented",
    "reduce.whole",
    "scan",
    "searching",
    "sorting",
    "traversal",
    "utf8",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports the whole library at first use. The analyses need only a few of its modules."""
        if name not in __all__:
            raise AttributeError(f"module 'headrace.ops' has no attribute {name!r}")
        for module in _MODULES:
            members = vars(importlib.import_module(f"headrace.ops.{module}"))
            globals().update({each: members[each] for each in __all__ if each in members})
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
