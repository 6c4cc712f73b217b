"""Facts of what memory holds: the values of plain locals, who writes what, and points-to."""

import numpy as np

from headrace.checks.facts.columns import Columns
from headrace.checks.writers import Writers, by_footprints
from headrace.errors import LimitError
from headrace.llvm.code import Op
from headrace.memory.objects import KINDS
from headrace.memory.pointers.builder import Origin
from headrace.memory.program import AnalysedProgram
from headrace.memory.versions import link_versions
from headrace.ops.arrays import NONE, Words, mask_of, owners, where
from headrace.ops.relations import Multimap, closure, distinct, group, join, number_rows
from headrace.relations.columns import Symbols

MOST_POINTS_TO = 20_000_000
MOST_WRITERS = 20_000_000


def reaching_store(program: AnalysedProgram) -> Columns:
    rows, variables = program.uses.variable_accesses
    is_store = program.values.op[rows] == Op.STORE
    links, phis = link_versions(program.uses, rows, variables, is_store, program.device)
    # reaches(store, node) :- link(store, node).
    # reaches(store, node) :- reaches(store, phi), link(phi, node).
    stores, node_count = where(is_store), len(rows) + len(phis)
    reached = closure(group(node_count, *links), stores)
    is_load = mask_of(where(~is_store), node_count)[reached.values]
    return rows[reached.values[is_load]], rows[stores[owners(reached.starts)[is_load]]]


def writer(program: AnalysedProgram) -> Columns:
    writers, count = program.cached(Writers), 0
    groups = [(np.empty(0, np.uint32), np.empty(0, np.uint32))]
    # The largest groups come first, so that a refusal comes early.
    for footprints, reads in sorted(by_footprints(*writers.reads).items(), key=lambda each: -len(each[1])):
        writes = writers.of(np.array(footprints, np.uint32))
        if (count := count + len(reads) * len(writes)) > MOST_WRITERS:
            raise LimitError(
                f"`writer` has more rows in this program than the limit of {MOST_WRITERS:,}. "
                "Ask about single lines with `program.writers(file, line)` or `headrace slice --thin --depth 1`."
            )
        groups.append((np.array(reads, np.uint32), writes))
    return (
        np.concatenate([reads.repeat(len(writes)) for reads, writes in groups]),
        np.concatenate([np.tile(writes, len(reads)) for reads, writes in groups]),
    )


def memory_object(program: AnalysedProgram) -> Columns:
    origin = program.lowered.object_origin
    objects, kinds = distinct(np.stack([_object_ids(program), origin])[:, origin != Origin.VIEW])
    return objects, Symbols(kinds, KINDS)


def pointer_set(program: AnalysedProgram) -> Columns:
    pointers, numbers, _ = program.cached(_sets)
    return pointers, numbers


def set_object(program: AnalysedProgram) -> Columns:
    _, _, objects = program.cached(_sets)
    return owners(objects.starts), objects.values


def points_to(program: AnalysedProgram) -> Columns:
    pointers, numbers, objects = program.cached(_sets)
    if (count := int(objects.counts[numbers].sum(dtype=np.int64))) > MOST_POINTS_TO:
        raise LimitError(
            f"`points_to` has {count:,} rows in this program, past the limit of {MOST_POINTS_TO:,}. "
            "Write `pointer_set(v, set), set_object(set, o)` for `points_to(v, o)`: those two hold each set once."
        )
    # points_to(v, object) :- pointer_set(v, set), set_object(set, object).
    pointees, pointers = join(objects, numbers, pointers)
    return pointers, pointees


def _object_ids(program: AnalysedProgram) -> Words:
    """An object goes by the value that makes it. All that no value makes share the id after the last value's."""
    return np.minimum(program.lowered.object_row, len(program.values))


def _sets(program: AnalysedProgram) -> tuple[Words, Words, Multimap]:
    """The values that point somewhere, the number of each one's set, and the objects of each set."""
    values, uses = program.values, program.uses
    # The analysis folds an address into the accesses that use it, so an address takes the objects of its base.
    base = np.arange(len(values), dtype=np.uint32)
    base[values.op == Op.ADDRESS] = uses.places(values.having(Op.ADDRESS)).base
    # The node of a plain local stands for what it holds, and so does that of a store to one.
    has_node = (program.lowered.node_of[base] != NONE) & ~uses.is_variable & (values.op != Op.STORE)
    pointers = where(has_node)
    sets = program.solution.sets[program.lowered.node_of[base[pointers]]]
    pointers, sets = pointers[sets != 0], sets[sets != 0]
    numbers, (names,) = number_rows(sets[None])
    held = program.solution.objects(names, np.ones(len(program.lowered.object_row), np.bool_))
    objects, number = join(program.solution.bases, held.values, owners(held.starts))
    return pointers, numbers, group(len(names), *distinct(np.stack([number, _object_ids(program)[objects]])))
