"""Finds where a number becomes text again, as in a decoder of `%2f` or of base64."""

from typing import NamedTuple

import numpy as np

from headrace.analysis.paths.supergraph import Edges
from headrace.llvm.code import Kind, Op
from headrace.llvm.opcodes import Binary
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, mask_of, where
from headrace.ops.relations import Multimap, group, reachable
from headrace.ops.tables import Table


class Decoding(NamedTuple):
    """Each column has an element for each value."""

    becomes_text: Mask
    """Whether a byte that is written to memory is computed from this number or variable."""
    is_digit_lookup: Mask
    """Whether it is an address in a table that gives the value of a digit."""


def find_decoding(uses: Uses) -> Decoding:
    """An encoder stores what it finds in its table unchanged, while a decoder shifts it into place.

    becomes_text(part) :- stored_byte(byte), computed_from*(byte, part).
    digit_lookup(address) :-
        becomes_text(shift), shift_left(shift, bits), computed_from*(bits, load), loads_global(load, address).
    """
    values, computed_from = uses.values, _computed_from(uses)
    stores = values.having(Op.STORE)
    stored = values.stored(stores[~uses.is_variable[values.address(stores)]])
    becomes_text = reachable(computed_from, stored[(values.size[stored] == 1) & (values.kind[stored] == Kind.INTEGER)])
    parts = where(becomes_text)
    bits = where(reachable(computed_from, values.operand(parts[values.operator(parts) == Binary.SHL], 0)))
    addresses = values.address(bits[values.op[bits] == Op.LOAD])
    return Decoding(becomes_text, mask_of(addresses[values.op[uses.places(addresses).base] == Op.GLOBAL], len(values)))


def _computed_from(uses: Uses) -> Multimap:
    """For each integer, what it is computed from: operands, local variables, and the results of direct calls."""
    values, op, edges = uses.values, uses.user_op, Table(Edges)
    is_operand = (op == Op.CAST) | (op == Op.BINARY) | (op == Op.PHI) | (op == Op.SELECT) & ~uses.is_first
    is_operand |= (op == Op.LOAD) & (values.op[uses.used] == Op.LOCAL)
    slots = where(is_operand & (values.kind[uses.user] == Kind.INTEGER))
    edges.add(uses.user[slots], uses.used[slots])
    stores, calls, returned = values.having(Op.STORE), values.having(Op.CALL), np.flatnonzero(op == Op.RETURN)
    stores = stores[values.op[values.address(stores)] == Op.LOCAL]
    edges.add(values.address(stores), values.stored(stores))
    calls = calls[(values.kind[calls] == Kind.INTEGER) & (values.callee(calls) != NONE)]
    edges.add(calls, values.called(calls))
    edges.add(uses.code.functions.value[values.function[uses.user[returned]]], uses.used[returned])
    return group(len(values), *edges.rows)
