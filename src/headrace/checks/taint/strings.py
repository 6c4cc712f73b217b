"""The idioms of C strings, which the instructions alone would give the wrong data flow."""

from dataclasses import replace

import numpy as np

from headrace.checks.taint.decoding import Decoding
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, Kind, Op
from headrace.llvm.mangling import Language
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog, Phase
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.memory.pointers.outside import outside_object
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where

_CHOOSES = Op.COMPARE, Op.BRANCH, Op.LOCAL
_FIRST_CHOOSES = Op.SELECT, Op.STORE, Op.EXCHANGE, Op.COMPARE_EXCHANGE


def string_regions(program: AnalysedProgram) -> Regions:
    """Regions for which pointers into arrays of characters are more exact than in the points-to analysis."""
    values = program.values
    span, field, size = values.span.copy(), values.field.copy(), values.decayed_size().astype(np.int64)
    # `client->input + used` stays in that member, as `&client->input[used]` does.
    rows = where((values.op == Op.ADDRESS) & (size == 0) & (values.offset() >= 0) & (values.stride <= 1))
    arrays = values.address(rows)
    is_inside = (size[arrays] > values.offset(rows) + 1) & (field[arrays] != NONE) & (span[arrays] != OPEN_ENDED)
    rows, arrays = rows[is_inside], arrays[is_inside]
    span[rows], field[rows] = np.where(span[rows] == UNBOUNDED, size[arrays] - 1, span[rows]), field[arrays]
    room, element_size = values.room.copy(), values.element_size.copy()
    room[rows], element_size[rows] = np.maximum(room[rows], 1), 1
    # In a long array, index 0 otherwise stands for any element. But a string that is written there replaces the old.
    is_start = (size != 0) & (values.stride == 1)
    exact = replace(values, field=field, stride=values.stride * ~is_start, span=span * ~is_start)
    exact = replace(exact, room=room, element_size=element_size)
    regions = Regions(Uses(replace(program.code, values=exact)), program.lowered, program.solution)
    # All of the library's memory is one object, so trimming an argument in place would taint `strerror`.
    regions.is_constant[outside_object(program.code, "library")] = True
    return regions


def data_operands(uses: Uses, decoding: Decoding) -> Mask:
    """The operands whose taint passes to their instruction.

    An index or a condition only chooses a value, and a tainted pointer says nothing of what is stored through it.
    """
    translates = decoding.is_translation | mask_of(_case_lookups(uses), len(uses.values))
    is_index = (uses.user_op == Op.ADDRESS) & ~uses.is_first & ~translates[uses.user]
    chooses, first_chooses = (mask_of(np.array(ops), len(Op))[uses.user_op] for ops in (_CHOOSES, _FIRST_CHOOSES))
    is_data: Mask = ~(is_index | chooses | uses.is_first & first_chooses)
    return is_data


def _case_lookups(uses: Uses) -> Words:
    """In optimised code, glibc's `toupper(c)` is `(*__ctype_toupper_loc())[c]`."""
    values, gives_table = uses.values, uses.code.functions.named("ctype_toupper_loc", "ctype_tolower_loc")
    found = values.having(Op.CALL)
    found = found[lookup(gives_table, values.callee(found), False)]
    for users in map(values.having, (Op.LOAD, Op.ADDRESS)) if len(found) else ():
        found = users[mask_of(found, len(values))[values.address(users)]]
    return found


def end_strings(graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls) -> None:
    """`text[0] = 0` empties a string, and a `memcpy` of a literal with its terminator replaces one."""
    uses, values = regions.uses, regions.uses.values
    rows = values.having(Op.STORE)
    stored, addresses = values.stored(rows), values.address(rows)
    is_end = (values.integer(stored, default=1) == 0) & (values.size[stored] == 1)
    is_end &= ~uses.is_variable[addresses] & (values.kind[stored] == Kind.INTEGER)
    # Rust's strings have no terminator, and such a byte is the tag of an enum.
    is_end &= ~uses.code.written_in(Language.RUST)[rows]
    accesses.add(Access.STRING_KILL, rows[is_end], regions.addresses(addresses[is_end]), 1, Phase.AFTER)

    is_copy = uses.code.functions.named("memcpy", "llvm.memcpy")
    site, _ = calls.sites_of(where(is_copy))
    rows = calls.row[site[calls.is_certain[site]]]
    rows = rows[values.argument(rows, 2) != NONE]
    sources, sizes = values.argument(rows, 1), values.integer(values.argument(rows, 2))
    lengths = [NONE if text is None else len(text) for text in map(uses.code.string, sources.tolist())]
    rows = rows[(np.array(lengths, np.int64) < sizes) & (values.name[sources] == NONE)]
    rows = rows[~uses.code.written_in(Language.RUST)[rows]]
    targets = regions.addresses(values.argument(rows, 0))
    accesses.add(Access.STRING_KILL, graph.statement_nodes(rows), targets, 1, Phase.AFTER)
