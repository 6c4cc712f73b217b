"""A linked program as flat arrays, which every analysis reads.

Locals are not promoted: each is a `LOCAL` with loads and stores, so every assignment keeps its line.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.mangling import Language
from headrace.llvm.symbols import spellings
from headrace.ops.arrays import NONE, Integers, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import Multimap

if TYPE_CHECKING:
    from headrace.llvm.source_types import Typing

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]
Rows = Integers | slice

EVERY = slice(None)
"""As `Rows`: all of them."""
_NONE = np.uint32(NONE)

UNBOUNDED = 0xFFFFFFFF
"""As a span: the index may go either way, without limit."""
OPEN_ENDED = 1 << 30
"""As a span: the index only goes up, but the array may be longer than it is declared."""
SMALL_ARRAY_BYTES = 128
"""A constant index is exact in an array up to this size. In a larger one it stands for every element."""


class Op(IntEnum):
    """What a value is, with its operands in brackets. A constant expression is like an instruction with no block."""

    FUNCTION = 0
    """The address of the function whose number is `detail`."""
    GLOBAL = 1
    """The address of `number` bytes. `detail` holds `GlobalFlag`s."""
    INTEGER = 2
    """`number`, sign-extended. Null and zero are integers too, whatever their type."""
    OTHER_CONSTANT = 3
    """Holds no address: a float, undef, text, a label, inline assembly."""
    AGGREGATE = 4
    """A constant struct, array or vector. Its addresses are in `Code.initializers`."""
    PARAMETER = 5
    LOCAL = 6
    """The address of `number` bytes on the stack, or of an unknown count if that is 0. [count]"""
    LOAD = 7
    """`detail` is 1 if the memory never changes. [address]"""
    STORE = 8
    """[address, value]"""
    ADDRESS = 9
    """A `getelementptr`: base + `number` + some multiple of `stride` up to `span`. [base, variable indices...]

    A constant index is an operand only if it is the one index and is inexact, so that `p[1]` and `p[2]` differ.
    If every index is the constant 0, `detail` is the size of the array that turns into a pointer, or else 1.
    """
    CAST = 10
    """`detail` is a `Cast`. `freeze` is a bitcast. [value]"""
    BINARY = 11
    """`detail` is a `Binary`. [left, right]"""
    COMPARE = 12
    """`detail` is a `Predicate`. [left, right]"""
    SELECT = 13
    """[condition, if true, if false]"""
    PHI = 14
    """[values...]"""
    CALL = 15
    """`detail` is the signature. `number` has bit `i` set if argument `i` is `byval`. [callee, arguments...]"""
    EXTRACT = 16
    """The member at byte `number`. [aggregate]"""
    INSERT = 17
    """Replaces the member at byte `number`. [aggregate, value]"""
    EXCHANGE = 18
    """An `atomicrmw`, with an `Atomic` in `detail`. [address, value]"""
    COMPARE_EXCHANGE = 19
    """Gives the struct {old, succeeded}. [address, expected, new]"""
    NEXT_ARGUMENT = 20
    """A `va_arg` that the compiler did not expand. [address of the list]"""
    MIX = 21
    """Any other pure function of its operands: a negation, a shuffle of vectors."""
    RETURN = 22
    """[value], or []"""
    BRANCH = 23
    """Every other end of a block: `br`, `switch`, `indirectbr`, `unreachable`. [what decides it], or []"""
    FENCE = 24


class Kind(IntEnum):
    """The class of a value's type."""

    VOID = 0
    INTEGER = 1
    FLOAT = 2
    POINTER = 3
    AGGREGATE = 4
    VECTOR = 5


class GlobalFlag(IntEnum):
    CONSTANT = 1
    DEFINED = 2
    EXPORTED = 4
    """Neither static nor hidden."""


class Promise(IntEnum):
    """What a function's declaration says of it."""

    WRITES_NOTHING = 1
    """The attribute `pure` or `const`."""
    ALLOCATES = 2
    """The attribute `malloc`."""
    RETURNS_IN_MEMORY = 4
    """Its first parameter is `sret`: the source has no such parameter, and the result goes there."""


@dataclass(frozen=True)
class Values:
    """One row per global, constant, parameter and instruction."""

    op: Bytes
    opcode: Bytes
    """For an instruction, its `Opcode`, which tells apart those that share an `op`."""
    detail: Words
    """What this and `number` hold depends on the `op`. The methods below name each meaning."""
    number: Numbers
    operands: Multimap
    """Uses of a symbol, or of an alias, all name the one row that the symbol resolved to."""
    kind: Bytes
    size: Words
    """Bytes that a store of the value writes."""
    stride: Words
    """For an `ADDRESS`: the greatest common divisor of its inexact indices' element sizes, or 0 if it has none.

    A variable index is inexact. So is a constant one in an array past `SMALL_ARRAY_BYTES`, and a constant first index
    other than 0 (pointer arithmetic) unless the elements are bytes. An inexact index adds nothing to `number`.
    """
    span: Words
    """How far past `number` those indices reach. `UNBOUNDED` if the first is among them; `OPEN_ENDED` in an array that
    has no more than one element, or that ends a struct."""
    index_bytes: Words
    """What those indices add, in two's complement, if all are constants. Else `NONE`."""
    field: Words
    """For an `ADDRESS`, `LOCAL` or `GLOBAL` that points at a struct's scalar member, or into its array of scalars:
    `field_key` of the innermost struct. Else `NONE`, as for a member of a union."""
    room: Words
    """For an `ADDRESS` in a struct's member: the bytes from the last place that it may be to the member's end.

    0 if that is unknown, as in an array that is declared with no more than one element.
    """
    element_size: Words
    """For an `ADDRESS`, `LOCAL` or `GLOBAL` that visibly points at an array or at one of its elements. Else 0."""
    function: Words
    """Of a parameter or instruction, else `NONE`."""
    block: Words
    """Of an instruction, else `NONE`."""
    name: Words
    """Into `Code.names`: the source name of a `FUNCTION`, `GLOBAL` or `LOCAL`, or `NONE`."""
    file: Words
    """Into `Code.files`, or `NONE`. A function or variable is placed at its declaration."""
    line: Words
    """0 where there is none."""
    column: Words

    def __len__(self) -> int:
        return len(self.op)

    def having(self, op: Op) -> Words:
        return where(self.op == op.value)

    def operand(self, rows: Words, position: int) -> Words:
        return self.operands.values.take(self.operands.starts.take(rows) + position)

    def address(self, accesses: Words) -> Words:
        """The address of each load, store or atomic operation, or the base of each `ADDRESS`."""
        return self.operand(accesses, 0)

    def stored(self, stores: Words) -> Words:
        """The value that each `STORE` writes."""
        return self.operand(stores, 1)

    def called(self, calls: Words) -> Words:
        """The value that each call goes to: a function's address, any other pointer, or inline assembly."""
        return self.operand(calls, 0)

    def callee(self, calls: Words) -> Words:
        """The function that each call names, or `NONE` if it is indirect."""
        return self._detail_of(Op.FUNCTION, self.called(calls))

    def is_assembly(self, calls: Words) -> Mask:
        return np.equal(self.op[self.called(calls)], Op.OTHER_CONSTANT.value)

    def direct_calls(self) -> tuple[Words, Words]:
        """The calls that name their callee, and those functions."""
        calls = self.having(Op.CALL)
        callees = self.callee(calls)
        return calls[callees != NONE], callees[callees != NONE]

    def argument(self, calls: Words, position: int) -> Words:
        """`NONE` where a call has too few."""
        slots = self.operands.starts[calls] + position + 1
        return lookup(self.operands.values, np.where(slots < self.operands.starts[calls + 1], slots, _NONE), NONE)

    def signature(self, calls: Words) -> Words:
        """Comparable with `Functions.signature`."""
        return self.detail[calls]

    def is_by_value(self, calls: Words, positions: Integers) -> Mask:
        """Whether each argument is `byval`: the address of a struct that the callee gets a copy of."""
        return (self.number[calls] >> np.minimum(positions, 63) & 1).astype(np.bool_)

    def copies_argument(self, calls: Words) -> Mask:
        """Whether any argument of each call is `byval`."""
        return self.number[calls].astype(np.bool_)

    def owner(self, rows: Rows = EVERY) -> Words:
        """Like `function`, but a function's address belongs to that function."""
        return np.where(self.op[rows] == Op.FUNCTION.value, self.detail[rows], self.function[rows])

    def operator(self, rows: Rows = EVERY) -> Words:
        """The `Binary` code of each row, or `NONE` if it is no `BINARY`."""
        return self._detail_of(Op.BINARY, rows)

    def cast(self, rows: Rows = EVERY) -> Words:
        """The `Cast` code of each row, or `NONE` if it is no `CAST`."""
        return self._detail_of(Op.CAST, rows)

    def predicate(self, rows: Rows = EVERY) -> Words:
        """The `Predicate` of each row, or `NONE` if it is no `COMPARE`."""
        return self._detail_of(Op.COMPARE, rows)

    def atomic_operation(self, rows: Rows = EVERY) -> Words:
        """The `Atomic` code of each row, or `NONE` if it is no `EXCHANGE`."""
        return self._detail_of(Op.EXCHANGE, rows)

    def is_invariant(self) -> Mask:
        """Whether each row is a load of memory that is marked as never changing."""
        return self._detail_of(Op.LOAD, EVERY, 0).astype(np.bool_)

    def has_flag(self, rows: Rows, flag: GlobalFlag) -> Mask:
        """Whether each row is a `GLOBAL` with the flag."""
        return (self._detail_of(Op.GLOBAL, rows, 0) & flag.value).astype(np.bool_)

    def integer(self, rows: Words, default: int = 0) -> Numbers:
        """The value of each integer constant, and `default` for any other row or for `NONE`."""
        is_integer = lookup(self.op, rows, Op.OTHER_CONSTANT) == Op.INTEGER.value
        return np.where(is_integer, lookup(self.number, rows, 0), default)

    def offset(self, rows: Rows = EVERY) -> Numbers:
        """The constant byte offset of each `ADDRESS`, `EXTRACT` or `INSERT`."""
        return self.number[rows]

    def variable_size(self, rows: Rows = EVERY) -> Numbers:
        """The bytes of each `GLOBAL` or `LOCAL`. 0 if that is unknown, or for any other row."""
        op = self.op[rows]
        return np.where((op == Op.GLOBAL.value) | (op == Op.LOCAL.value), self.number[rows], 0)

    def decayed_size(self, rows: Rows = EVERY) -> Words:
        """For an `ADDRESS` whose indices are all 0, the bytes of the array that decays to it, or 1 if none does.

        0 for any other row.
        """
        return self._detail_of(Op.ADDRESS, rows, 0)

    def _detail_of(self, op: Op, rows: Rows, default: int = NONE) -> Words:
        return np.where(self.op[rows] == op.value, self.detail[rows], np.uint32(default))


def signature_key(parts: Iterable[tuple[int, int]]) -> int:
    """From the `Kind` and the size of a function's result and of each fixed parameter."""
    return hash(tuple(parts))


def field_key(layout: int, offset: int) -> int:
    """Names a member by a hash of its struct's members, so that units and anonymous types agree. Keys may collide."""
    return (layout & 0xFFFF) << 16 | offset & 0x7FFF


@dataclass(frozen=True)
class Initializers:
    """One row per address, or constant expression, inside a global's initial value or an `AGGREGATE`."""

    owner: Words
    value: Words
    offset: Words
    stride: Words
    """This and the next two are as for an `ADDRESS` with constant indices."""
    span: Words
    field: Words


@dataclass(frozen=True)
class Functions:
    """One row per function of the linked program, defined or only declared. Intrinsics are among them."""

    symbols: list[str]
    """The linker's names. `static` functions of different units may share one."""
    value: Words
    """Its `FUNCTION` row, which has its source name and place."""
    is_defined: Mask
    is_exported: Mask
    language: Bytes
    """A `Language`."""
    is_library: Mask
    """Whether it belongs to the standard library of C++ or Rust."""
    promises: Bytes
    signature: Words
    """Equal where the result and the fixed parameters have the same types, all pointers being one type."""
    parameter_count: Words
    """Of fixed parameters, whether it is defined or not."""
    body_starts: Words
    """The rows from `body_starts[f]` to `body_ends[f]` are its parameters in order, then its own constants, then its
    instructions in order. Bodies are in the order of functions, and a declaration's is empty."""
    body_ends: Words
    block_starts: Words
    """Function `f` owns the blocks from `block_starts[f]` to `block_starts[f + 1]`, the entry first."""

    def __len__(self) -> int:
        return len(self.symbols)

    def promise(self, promise: Promise) -> Mask:
        return (self.promises & promise.value).astype(np.bool_)

    def named(self, *names: str) -> Mask:
        """For each function, whether one of its symbol's `spellings` is among the names."""
        found = [function for name in names for function in self._by_spelling.get(name, ())]
        return mask_of(np.array(found, np.uint32), len(self))

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for function, symbol in enumerate(self.symbols):
            for spelling in spellings(symbol):
                found[spelling].append(function)
        return found


@dataclass(frozen=True)
class Code:
    values: Values
    functions: Functions
    initializers: Initializers
    block_edges: Words
    """Sources, then targets, ordered by source. The first of a `switch` leads to its default."""
    case_edges: Words
    case_values: Numbers
    """The same for each case of a `switch`, and its constant."""
    constructors: Words
    """The functions that run before or after `main`."""
    names: list[str]
    files: list[str]
    """Normalised paths, absolute if the compiler recorded its working directory."""
    pointer_size: int
    texts: dict[int, bytes]
    """The characters of each constant global that is a plain array of numbers, as a string literal is.

    A wide character past 255 is 255, and an array of more than 4,096 is left out.
    """
    sections: dict[int, str]
    """The linker section of each global variable that names one."""
    signatures: list[int]
    """The `signature_key` of each signature."""
    typing: "Typing"

    @property
    def is_plain_c(self) -> bool:
        return not self.functions.language.any()

    def written_in(self, language: Language) -> Mask:
        """For each value, whether it belongs to a function in that language."""
        return lookup(self.functions.language == language.value, self.values.function, False)

    def string(self, row: int) -> str | None:
        """One of `texts` up to its first zero, in Latin-1."""
        return self.texts[row].partition(b"\0")[0].decode("latin-1") if row in self.texts else None
