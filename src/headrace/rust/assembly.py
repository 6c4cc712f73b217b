"""Sorts what the scanner wrote, in the order of reading, into one array per relation and per kind of atom."""

from dataclasses import fields

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import Outlives, RegionFacts
from headrace.ops.arrays import NONE, Words
from headrace.ops.text import Text
from headrace.rust import spelling
from headrace.rust.crate import Crate, Names
from headrace.rust.reader import FolderReader
from headrace.rust.relations import KIND_NAMES, LOAN, ORIGIN, PATH, POINT, RELATION_COUNT, RELATIONS, VARIABLE
from headrace.rust.scan import Scan
from headrace.rust.scanner import ATOM_SIZE, KIND, KIND_COUNTS, LENGTH, NAME, NUMBER


def assemble(scan: Scan, reader: FolderReader) -> Crate:
    body_count = len(reader.body_names)
    relations = {name: relation(scan, body_count, name) for name in RELATIONS if name != "placeholder"}
    subsets = relations.pop("subset_base")
    relations["outlives"] = subsets[:2]
    relations["loan_invalidated_at"] = relations["loan_invalidated_at"][::-1]
    tables = {each.name: each.type(*relations[each.name]) for each in fields(RegionFacts) if each.name in relations}

    text = Text(bytes=scan.names.view(np.uint8), words=scan.names)
    names, starts = _atoms(scan, body_count)

    def spellings(kind: int) -> spelling.Spellings:
        return spelling.Spellings(starts=names[kind].starts, ends=names[kind].ends)

    points, variables, origins = (len(names[kind].starts) for kind in (POINT, VARIABLE, ORIGIN))
    blocks, statements = np.empty((2, points), np.uint32)
    is_mid = np.empty(points, np.bool_)
    variable_numbers = np.empty(variables, np.uint32)
    origin_numbers = np.empty(origins, np.uint32)
    spelling.parse_points.launch(text, spellings(POINT), blocks, statements, is_mid, threads=points, device="cpu")
    spelling.parse_variables.launch(text, spellings(VARIABLE), variable_numbers, threads=variables, device="cpu")
    spelling.parse_origins.launch(text, spellings(ORIGIN), origin_numbers, threads=origins, device="cpu")

    spelled_by_rustc = np.ones(body_count, np.bool_)
    for kind, numbers in ((POINT, blocks), (VARIABLE, variable_numbers), (ORIGIN, origin_numbers)):
        spelled_by_rustc[np.searchsorted(starts[kind], np.flatnonzero(numbers == NONE), side="right") - 1] = False

    return Crate(
        body_names=reader.body_names,
        facts=RegionFacts(**{f"{kind}_starts": row for kind, row in zip(KIND_NAMES, starts, strict=True)}, **tables),
        outlives_at_entry=Outlives(*subsets[:2].compress(subsets[2], axis=1)),
        spelled_by_rustc=spelled_by_rustc,
        point_block=blocks,
        point_statement=statements,
        point_is_mid=is_mid,
        variable_number=variable_numbers,
        origin_number=origin_numbers,
        point_names=names[POINT],
        origin_names=names[ORIGIN],
        variable_names=names[VARIABLE],
        path_names=names[PATH],
        loan_names=names[LOAN],
        folder=reader.path(0).parent.parent.absolute(),
        missing_files=reader.missing_files,
        stray_folders=reader.stray_folders,
    )


def relation(scan: Scan, body_count: int, name: str) -> Words:
    file, columns = list(RELATIONS).index(name), len(RELATIONS[name])
    sources = scan.file_starts[file::RELATION_COUNT][:body_count]
    row_starts = np.zeros(body_count + 1, np.uint32)
    np.cumsum((scan.file_starts[file + 1 :: RELATION_COUNT][:body_count] - sources) // columns, out=row_starts[1:])
    rows = np.empty((columns, row_starts[-1]), np.uint32)
    transpose_rows.launch(
        scan.cells, sources.copy(), row_starts, columns, rows.ravel(), threads=body_count, device="cpu"
    )
    return rows


@hr.kernel
def transpose_rows(
    cells: hr.In[hr.u32], sources: hr.In[hr.u32], row_starts: hr.In[hr.u32], columns: hr.u32, out: hr.Out[hr.u32]
) -> None:
    """One invocation copies one body's rows of a relation into the relation's columns."""
    body = hr.global_id()
    row_count = len(out) // columns
    for column in range(columns):
        cell = sources[body] + column
        for row in range(row_starts[body], row_starts[body + 1]):
            out[column * row_count + row] = cells[cell]
            cell += columns


def _atoms(scan: Scan, body_count: int) -> tuple[list[Names], Words]:
    """For each kind, its spellings and the first atom of each body."""
    kind_starts = np.zeros(len(KIND_NAMES) + 1, np.uint32)
    np.cumsum(scan.state[KIND_COUNTS:], out=kind_starts[1:])
    begins, ends = np.empty((2, kind_starts[-1]), np.uint32)
    counts = np.zeros((len(KIND_NAMES), body_count + 1), np.uint32)
    sort_atoms.launch(
        scan.atoms, scan.body_starts, kind_starts, begins, ends, counts.ravel(), threads=body_count, device="cpu"
    )
    spans = zip(np.split(begins, kind_starts[1:-1]), np.split(ends, kind_starts[1:-1]), strict=True)
    return [Names(scan.names.view(np.uint8), *span) for span in spans], counts.cumsum(axis=1, dtype=np.uint32)


@hr.kernel
def sort_atoms(
    atoms: hr.In[hr.u32],
    body_starts: hr.In[hr.u32],
    kind_starts: hr.In[hr.u32],
    begins: hr.Out[hr.u32],
    ends: hr.Out[hr.u32],
    counts: hr.Out[hr.u32],
) -> None:
    """One invocation files the spellings of one body's atoms under their kinds, and counts those of each kind."""
    body = hr.global_id()
    stride = len(counts) // (len(kind_starts) - 1)
    for atom in range(body_starts[body], body_starts[body + 1], ATOM_SIZE):
        kind = atoms[atom + KIND]
        slot = kind_starts[kind] + atoms[atom + NUMBER]
        begins[slot] = atoms[atom + NAME] * 8
        ends[slot] = begins[slot] + atoms[atom + LENGTH]
        counts[kind * stride + body + 1] += 1
