"""Loads a facts folder: one thread reads chunks of text while another scans them."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import Outlives, RegionFacts, Subsets
from headrace.errors import InputError, LimitError
from headrace.ops.arrays import NONE, Words, mask_of, where
from headrace.ops.relations import Multimap, join
from headrace.ops.tables import distinct_rows, rows_at
from headrace.ops.text import Text
from headrace.rust.facts.crate import Crate, Names
from headrace.rust.facts.reader import (
    DUMP_ADVICE,
    KIND_NAMES,
    LOAN,
    ORIGIN,
    PATH,
    POINT,
    RELATION_COUNT,
    RELATIONS,
    SUBSET_BASE,
    VARIABLE,
    Chunk,
    FolderReader,
    unreadable,
)
from headrace.rust.facts.scanner import MOST_COLUMNS, Atom, Layouts, Progress, Tables, scan_chunk
from headrace.rust.facts.spelling import Spelling, parse_atoms

CHUNK_BYTES = 1 << 21
_CHUNKS_IN_FLIGHT = 4
_EXPECTED_ATOMS = 1 << 16
"""In the largest body."""
_MAX_TABLE_BYTES = 1 << 32
"""Kernels address the tables with `u32`."""


def load(folder: Path, *, progress: Callable[[int, int], None] | None = None) -> Crate:
    """The facts of one body's folder, or of a folder of those. `progress` is told the bodies read, and their count."""
    scan = _scan_folder(folder, None, progress)
    reader = scan.reader
    if not reader.body_names:
        raise InputError(
            f"{folder} holds no bodies. Give the folder that `-Znll-facts-dir` named, one body's folder inside it, "
            "a Cargo project or a `.rs` file."
        )
    graph_sizes = np.diff(scan.file_starts)[::RELATION_COUNT][: len(reader.body_names)]
    if not graph_sizes.all():
        empty = reader.path(int(graph_sizes.argmin()) * RELATION_COUNT)
        raise InputError(f"{empty} is empty, and no body is without an edge. {DUMP_ADVICE}")
    return _assemble(scan)


def read_subsets(crate: Crate) -> Subsets:
    """Reads the crate's bodies again, for the points of `subset_base`, which `load` passes over for speed.

    Rows at a point without an edge are left out.
    """
    scan = _scan_folder(crate.folder, crate.body_names, None)
    facts, again, subsets = crate.facts, _assemble(scan).facts, Subsets(*scan.columns("subset_base"))

    # `cfg_edge` is read first, so within a body its points have the same numbers in both reads.
    def as_first_read(points: Words) -> Words:
        renumbered: Words = points - (again.point_starts - facts.point_starts)[again.cfgs.graph_of[points]]
        return renumbered

    if not (
        np.array_equal(again.origin_starts, facts.origin_starts)
        and np.array_equal(as_first_read(again.cfgs.edges), facts.cfgs.edges)
        and np.array_equal(distinct_rows(again.outlives), distinct_rows(facts.outlives))
    ):
        raise InputError(f"The facts in {crate.folder} changed after they were read. Check them again.")
    subsets = rows_at(subsets, mask_of(again.cfgs.edges, again.cfgs.node_count)[subsets.point])
    return subsets._replace(point=as_first_read(subsets.point))


class _Scan:
    """Feeds chunks to the scanner, in order. With `locate_subsets`, `subset_base` keeps all its rows and points."""

    def __init__(self, reader: FolderReader, *, locate_subsets: bool) -> None:
        self.reader = reader
        kinds = np.array([(*each, 0, 0)[:MOST_COLUMNS] for each in RELATIONS.values()], np.uint32)
        if locate_subsets:
            kinds[SUBSET_BASE, -1] = POINT
        self._layouts = Layouts(np.array(list(map(len, RELATIONS.values())), np.uint32), kinds.ravel())
        self.file_starts = np.zeros(len(reader.candidates) * RELATION_COUNT + 1, np.uint32)
        self.body_starts = np.zeros(len(reader.candidates) + 1, np.uint32)
        self._progress = hr.records(Progress, damaged_file=NONE)
        self.tables = Tables(
            cells=hr.Vector(hr.u32),
            atoms=hr.Vector(Atom),
            names=hr.Vector(hr.u64),
            index=hr.HashMap(_EXPECTED_ATOMS),
            kind_counts=np.zeros(len(KIND_NAMES), np.uint32),
            file_starts=self.file_starts,
            body_starts=self.body_starts,
            progress=self._progress,
        )

    def add(self, chunk: Chunk) -> bytearray:
        """Scans the chunk, and hands back its buffer."""
        # A cell and its separator take two bytes or more, and no more words of `names` than half their bytes.
        tables, most_cells = self.tables, max(chunk.ends, default=0) // 2
        for vector in (tables.cells, tables.atoms, tables.names):
            if (len(vector) + most_cells) * vector.numpy().itemsize >= _MAX_TABLE_BYTES:
                raise LimitError("These facts need a table of over 4 GiB. Check the bodies in several smaller folders.")
            vector.make_room(most_cells)
        tables.index.make_room(most_cells)
        text = Text(bytes=np.frombuffer(chunk.text, np.uint8), words=np.frombuffer(chunk.text, np.uint64))
        ends = np.array(chunk.ends, np.uint32)
        scan_chunk.launch(text, ends, chunk.first_file, self._layouts, tables, threads=1, device="cpu")

        if (file := int(self._progress["damaged_file"][0])) != NONE:
            skipped = chunk.first_offset if file == chunk.first_file else 0
            raise _damaged_row(self.reader.path(file), skipped + int(self._progress["damaged_at"][0]))
        return chunk.text

    def columns(self, name: str) -> Words:
        """Those of one relation, with the rows of all bodies."""
        file_count = len(self.reader.body_names) * RELATION_COUNT
        files = np.arange(list(RELATIONS).index(name), file_count, RELATION_COUNT, dtype=np.uint32)
        cells, _ = join(Multimap(self.file_starts, self.tables.cells.numpy()), files)
        columns: Words = cells.reshape(-1, len(RELATIONS[name])).T.copy()
        return columns


def _scan_folder(folder: Path, only: list[str] | None, progress: Callable[[int, int], None] | None) -> _Scan:
    """`only` names bodies that were read before, and are now read for the points of their subsets."""
    in_flight: deque[Future[bytearray]] = deque()

    def next_buffer() -> bytearray:
        return in_flight.popleft().result() if len(in_flight) == _CHUNKS_IN_FLIGHT else bytearray(CHUNK_BYTES)

    try:
        reader = FolderReader(folder, only=only)
        scan = _Scan(reader, locate_subsets=only is not None)
        with ThreadPoolExecutor(1) as worker, closing(reader.chunks(next_buffer)) as chunks:
            for chunk in chunks:
                in_flight.append(worker.submit(scan.add, chunk))
                if progress:
                    progress(len(reader.body_names), len(reader.candidates))
            for scanned in in_flight:
                scanned.result()
    except OSError as error:
        raise unreadable(error.filename or folder, error) from error
    return scan


def _damaged_row(path: Path, offset: int) -> InputError:
    line, row = 1, b""
    with path.open("rb") as rows:
        for row in rows:
            offset -= len(row)
            if offset < 0:
                break
            line += 1
    columns = len(RELATIONS[path.stem])
    expected = "one cell" if columns == 1 else f"{columns} cells with a tab between them"
    found = row.decode(errors="replace").rstrip("\r\n")[:120]
    return InputError(
        f"{path}:{line}: damaged row {found!r}: expected {expected}, bare or in double quotes. "
        "Mend the row, or dump the facts again."
    )


def _assemble(scan: _Scan) -> Crate:
    """Sorts what the scanner wrote, in the order of reading, into the relations and the kinds of atom."""
    reader, atoms, words = scan.reader, scan.tables.atoms.numpy(), scan.tables.names.numpy()
    letters = words.view(np.uint8)
    text, spellings = Text(bytes=letters, words=words), np.empty(len(atoms), Spelling)
    parse_atoms.launch(text, atoms, spellings, threads=len(atoms), device="cpu")

    # The atoms of one kind are numbered in the order of reading.
    of_kind = [where(atoms["kind"] == kind) for kind in range(len(KIND_NAMES))]
    starts = [
        np.searchsorted(rows, scan.body_starts[: len(reader.body_names) + 1]).astype(np.uint32) for rows in of_kind
    ]
    spelled_by_rustc = np.ones(len(reader.body_names), np.bool_)
    numbers = {kind: spellings["number"][of_kind[kind]] for kind in (POINT, VARIABLE, ORIGIN)}
    for kind, own in numbers.items():
        spelled_by_rustc[np.searchsorted(starts[kind], np.flatnonzero(own == NONE), side="right") - 1] = False

    def names(kind: int) -> Names:
        begins = 8 * atoms["name"][of_kind[kind]]
        return Names(letters, begins, begins + atoms["length"][of_kind[kind]])

    longer, shorter, is_at_entry = scan.columns("subset_base")
    facts: dict[str, Any] = {f"{kind}_starts": each for kind, each in zip(KIND_NAMES, starts, strict=True)}
    for name, table in get_type_hints(RegionFacts).items():
        if name in RELATIONS:
            # This file alone has its point first.
            facts[name] = table(*scan.columns(name)[:: -1 if name == "loan_invalidated_at" else 1])
    return Crate(
        body_names=reader.body_names,
        facts=RegionFacts(**facts, outlives=Outlives(longer, shorter)),
        outlives_at_entry=rows_at(Outlives(longer, shorter), is_at_entry != 0),
        spelled_by_rustc=spelled_by_rustc,
        point_block=numbers[POINT],
        point_statement=spellings["statement"][of_kind[POINT]],
        point_is_mid=spellings["is_mid"][of_kind[POINT]] != 0,
        variable_number=numbers[VARIABLE],
        origin_number=numbers[ORIGIN],
        point_names=names(POINT),
        origin_names=names(ORIGIN),
        variable_names=names(VARIABLE),
        path_names=names(PATH),
        loan_names=names(LOAN),
        folder=reader.path(0).parent.parent.absolute(),
        missing_files=reader.missing_files,
        stray_folders=reader.stray_folders,
    )
