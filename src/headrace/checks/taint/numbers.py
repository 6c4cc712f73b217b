"""The integers that are surely no characters, and so harmless to a sink of text."""

import re

import numpy as np

from headrace.checks.taint.formats import printed_addresses
from headrace.llvm.code import Kind, Op
from headrace.llvm.conversions import Conversions
from headrace.llvm.mangling import Language
from headrace.llvm.opcodes import Atomic, Binary
from headrace.llvm.uses import Uses
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.statements import arguments_of
from headrace.memory.pointers.value_flow import ValueFlow, distances
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where

_PRINTS_CHARACTER = re.compile(r"%[^A-Za-z%]*l?[cC]")
_WIDEST_CHARACTER = 4


def plain_numbers(regions: Regions, becomes_text: Mask) -> Words:
    """Distances, wide members, floats, and what is printed as digits.

    Also a product with anything but a power of two, as in a hash or a decimal number.
    """
    uses, values, conversions = regions.uses, regions.uses.values, regions.lowered.addressing.conversions
    is_number = (values.kind == Kind.INTEGER) & ~ValueFlow(uses).is_address_number
    is_number &= ~conversions.is_in_registers | uses.code.written_in(Language.RUST)
    is_wide, is_member = values.size > _WIDEST_CHARACTER, values.field != NONE
    loads, stores, products = values.having(Op.LOAD), values.having(Op.STORE), where(values.operator() == Binary.MUL)
    members = loads[is_member[values.address(loads)] & is_wide[loads] & (regions.set_of(loads) == 0)]
    factors = (values.integer(values.operand(products, each)) for each in (0, 1))
    scaled = [products[each & (each - 1) != 0] for each in factors]
    # C++ and Rust move text as strings, so a wide integer is a length or the like.
    is_length = is_wide & lookup(uses.code.functions.language != Language.C, values.function, False)
    lengths = where(is_length & np.isin(values.op, (Op.LOAD, Op.CALL, Op.EXTRACT, Op.PARAMETER, Op.CAST)))
    rows = np.concatenate([members, distances(values), *scaled, lengths[regions.set_of(lengths) == 0]])
    rows = np.append(rows[~becomes_text[rows]], _printed_as_digits(uses, conversions))

    # `%n` stores a count through a variadic argument, and any other such argument may be text.
    address, stored = values.address(stores), values.stored(stores)
    is_count = is_member[address] & is_wide[stored] | conversions.is_chosen[address] & (values.size[stored] > 1)
    sums, floats = where(values.operator() == Binary.ADD), loads[values.kind[loads] == Kind.FLOAT]
    digits = [sums[values.integer(values.operand(sums, each)) == ord("0")] for each in (0, 1)]
    counters = values.having(Op.EXCHANGE)
    counters = counters[is_length[counters] & (values.atomic_operation(counters) != Atomic.XCHG)]
    return np.concatenate([rows[is_number[rows]], stores[is_count & is_number[stored]], floats, counters, *digits])


def _printed_as_digits(uses: Uses, conversions: Conversions) -> Words:
    """The variadic arguments of the program's own functions, unless one is a `char` or a format may have a `%c`."""
    values, functions, (calls, callees) = uses.values, uses.code.functions, uses.values.direct_calls()
    fixed = functions.parameter_count[callees]
    chosen = where(functions.is_defined[callees] & (values.operands.counts[calls] > fixed + 1) & (fixed > 0))
    calls, fixed = calls[chosen], fixed[chosen]
    last = values.operands.values[values.operands.starts[calls] + fixed]
    is_text = (lookup(uses.code.typing.types.size, conversions.pointee[last], 1) == 1) & (
        values.kind[last] == Kind.POINTER
    )
    formats = map(uses.code.string, last.tolist())
    is_plain = np.array([each is not None and not _PRINTS_CHARACTER.search(each) for each in formats], np.bool_)
    call, position, slot = arguments_of(values, calls)
    casts = values.having(Op.CAST)
    is_character = mask_of(casts[values.size[values.operand(casts, 0)] == 1], len(values))[uses.used[slot]]
    is_printed = (is_plain[call] | ~is_text[call] & ~is_character) & (position >= fixed[call])
    is_printed = mask_of(slot[is_printed], len(uses.used))
    return where(mask_of(uses.used[is_printed], len(values)) & ~mask_of(uses.used[~is_printed], len(values)))


def printed_pointers(uses: Uses) -> Words:
    """The slots of the pointers that a format of the program's own functions prints with `%p`."""
    values, functions, (calls, callees) = uses.values, uses.code.functions, uses.values.direct_calls()
    fixed = functions.parameter_count[callees].astype(np.int64)
    last, counts = values.operands.starts[calls] + fixed, values.operands.counts[calls] - fixed - 1
    chosen = where(functions.is_defined[callees] & (counts > 0) & (fixed > 0))
    found = [
        slot + 1 + position
        for slot, count in zip(last[chosen].tolist(), counts[chosen].tolist(), strict=True)
        for position in printed_addresses(uses.code.string(uses.used.item(slot)) or "", count)
    ]
    return np.array(found, np.uint32)
