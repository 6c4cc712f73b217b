"""Finds where a number or an index becomes text again, as in a decoder of `%2f` or of base64."""

from typing import NamedTuple

import numpy as np

from headrace.analysis.paths.supergraph import Edges
from headrace.llvm.code import GlobalFlag, Kind, Op, Values
from headrace.llvm.opcodes import Binary, Cast
from headrace.llvm.uses import Uses
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import Multimap, group, join, reachable
from headrace.ops.tables import Table

_SEARCHES = ("strchr", "memchr", "index", "wcschr")
_CHARACTER_SET_SIZES = (128, 256, 257)
"""A table for every character of ASCII or for every byte, which may be a string with its terminator."""


class Decoding(NamedTuple):
    becomes_text: Mask
    """For each value, whether a byte that is written to memory is computed from this number or variable."""
    is_translation: Mask
    """For each value, whether it is an address in a table that gives another character, or the value of a digit."""
    digit_searches: tuple[Words, Words]
    """Each `strchr(alphabet, digit) - alphabet` that becomes text, and the slot of its digit."""


def find_decoding(uses: Uses) -> Decoding:
    """becomes_text(part) :- stored_byte(byte), computed_from*(byte, part)."""
    values, computed_from = uses.values, _computed_from(uses)
    stores = values.having(Op.STORE)
    stored = values.stored(stores[~uses.is_variable[values.address(stores)]])
    stored = stored[(values.size[stored] == 1) & (values.kind[stored] == Kind.INTEGER)]
    becomes_text = reachable(computed_from, np.append(stored, _copied_words(uses)))
    copies = _copies(uses)
    lookups = [_digit_lookups(uses, computed_from, becomes_text), _character_lookups(uses, copies, becomes_text)]
    is_translation = mask_of(np.concatenate(lookups), len(values))
    return Decoding(becomes_text, is_translation, _digit_searches(uses, copies, becomes_text))


def _copied_words(uses: Uses) -> Words:
    """The local variables of up to four bytes that `memcpy` reads, as that of a decoder with four bytes to give."""
    values, (calls, callees) = uses.values, uses.values.direct_calls()
    calls = calls[uses.code.functions.named("memcpy", "llvm.memcpy")[callees]]
    sources = values.argument(calls[values.argument(calls, 1) != NONE], 1)
    words: Words = sources[(values.op[sources] == Op.LOCAL) & (values.variable_size(sources) <= 4)]
    return words


def _digit_lookups(uses: Uses, computed_from: Multimap, becomes_text: Mask) -> Words:
    """An encoder stores what it finds in its table unchanged, while a decoder shifts it into place.

    digit_lookup(address) :-
        becomes_text(shift), shift_left(shift, bits), computed_from*(bits, load), loads_global(load, address).
    """
    values, parts = uses.values, where(becomes_text)
    bits = where(reachable(computed_from, values.operand(parts[values.operator(parts) == Binary.SHL], 0)))
    addresses = values.address(bits[values.op[bits] == Op.LOAD])
    return addresses[where(values.op[uses.places(addresses).base] == Op.GLOBAL)]


def _character_lookups(uses: Uses, copies: Multimap, becomes_text: Mask) -> Words:
    """A table that a whole character indexes keeps the text. An encoder's index is a few bits, so its table is small.

    character_lookup(address) :- index(address, table, byte), !small(table), load(address, found), is_text(found).
    is_text(found) :- becomes_text(found) ; byte(found), argument(found).  // as in `putc(upper[c], out)`
    """
    values, loads = uses.values, uses.values.having(Op.LOAD)
    is_byte = (values.size == 1) & (values.kind == Kind.INTEGER)
    passed = uses.used[(uses.user_op == Op.CALL) & (values.size[uses.used] <= 4)]
    is_passed = mask_of(_without_cast(values, passed), len(values))
    addresses = values.address(loads[becomes_text[loads] | is_byte[loads] & is_passed[loads]])
    addresses = addresses[(values.op[addresses] == Op.ADDRESS) & (values.operands.counts[addresses] == 2)]
    index, tables = values.operand(addresses, 1), uses.places(addresses).base
    sizes = values.variable_size(tables)
    is_character = reachable(copies, loads[is_byte[loads] & ~uses.is_variable[values.address(loads)]])[index]
    # Where the table is a constant of just that size, the index may also be the `int` that `getc` gives.
    is_whole = np.isin(sizes, _CHARACTER_SET_SIZES) & values.has_flag(tables, GlobalFlag.CONSTANT)
    lookups: Words = addresses[is_character & ((sizes == 0) | (sizes >= min(_CHARACTER_SET_SIZES))) | is_whole]
    return lookups


def _digit_searches(uses: Uses, copies: Multimap, becomes_text: Mask) -> tuple[Words, Words]:
    values, functions, calls = uses.values, uses.code.functions, uses.values.having(Op.CALL)
    calls = calls[lookup(functions.named(*_SEARCHES) & ~functions.is_defined, values.callee(calls), False)]
    calls = calls[values.argument(calls, 1) != NONE]
    rows = where(becomes_text & (values.op == Op.BINARY))
    rows = rows[values.operator(rows) == Binary.SUB]
    rows = rows[values.cast(values.operand(rows, 0)) == Cast.PTRTOINT]
    # The place that was found is used at once, or through a variable.
    variables, assigned = join(copies, calls, calls)
    found = group(len(values), np.append(calls, variables), np.append(calls, assigned))
    ends = _without_cast(values, values.operand(rows, 0))
    is_loaded = values.op[ends] == Op.LOAD
    ends[is_loaded] = values.address(ends[is_loaded])
    calls, rows = join(found, ends, rows)
    # The first operand of a call is its callee.
    return rows, values.operands.starts[calls] + 2


def _without_cast(values: Values, rows: Words) -> Words:
    rows, is_cast = rows.copy(), values.op[rows] == Op.CAST
    rows[is_cast] = values.operand(rows[is_cast], 0)
    return rows


def _copies(uses: Uses) -> Multimap:
    """For each value, the casts, plain variables and loads that have it next, and masks that keep a character."""
    values, op, edges = uses.values, uses.user_op, Table(Edges)
    is_copy = (op == Op.CAST) | (op == Op.LOAD) & uses.is_variable[uses.used]
    binaries = values.having(Op.BINARY)
    masks = binaries[values.operator(binaries) == Binary.AND]
    masks = masks[np.isin(values.integer(values.operand(masks, 1)), (0x7F, 0xFF))]
    stores = values.having(Op.STORE)
    stores = stores[uses.is_variable[values.address(stores)]]
    edges.add(uses.used[is_copy], uses.user[is_copy])
    edges.add(values.operand(masks, 0), masks)
    slots, parameters = ValueFlow(uses).passed
    edges.add(uses.used[slots], parameters)
    edges.add(values.stored(stores), values.address(stores))
    return group(len(values), *edges.rows)


def _computed_from(uses: Uses) -> Multimap:
    """For each integer, the operands, variables, accumulators and results of direct calls that it is computed from."""
    values, op, edges = uses.values, uses.user_op, Table(Edges)
    is_operand = (op == Op.CAST) | (op == Op.BINARY) | (op == Op.PHI) | (op == Op.SELECT) & ~uses.is_first
    slots = where(is_operand & (values.kind[uses.user] == Kind.INTEGER))
    edges.add(uses.user[slots], uses.used[slots])
    stores, calls, returned = values.having(Op.STORE), values.having(Op.CALL), np.flatnonzero(op == Op.RETURN)
    place, loads = _places(values), values.having(Op.LOAD)
    stores = stores[place[values.address(stores)] != NONE]
    loads = loads[(place[values.address(loads)] != NONE) & (values.kind[loads] == Kind.INTEGER)]
    edges.add(loads, place[values.address(loads)])
    edges.add(place[values.address(stores)], values.stored(stores))
    calls = calls[(values.kind[calls] == Kind.INTEGER) & (values.callee(calls) != NONE)]
    edges.add(calls, values.called(calls))
    edges.add(uses.code.functions.value[values.function[uses.user[returned]]], uses.used[returned])
    return group(len(values), *edges.rows)


def _places(values: Values) -> Words:
    """A value that stands for each local variable, and for each global or member that is shifted to take in bits."""
    rows, members = np.arange(len(values), dtype=np.uint32), where(values.field != NONE)
    _, first, alike = np.unique(values.field[members], return_index=True, return_inverse=True)
    rows[members] = members[first][alike]
    shifted = _without_cast(values, values.operand(where(values.operator() == Binary.SHL), 0))
    held = values.address(shifted[values.op[shifted] == Op.LOAD])
    held = held[(values.field[held] != NONE) | (values.op[held] == Op.GLOBAL)]
    return np.where(mask_of(rows[held], len(values))[rows] | (values.op == Op.LOCAL), rows, np.uint32(NONE))
