"""Feeds chunks to the scanner, in order, and owns the tables that it fills."""

from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from headrace.errors import InputError, LimitError
from headrace.ops.arrays import NONE, Words
from headrace.ops.text import Text
from headrace.rust import scanner
from headrace.rust.reader import Chunk, FolderReader
from headrace.rust.relations import KIND_NAMES, POINT, RELATION_COUNT, RELATIONS, SUBSET_BASE

Element = TypeVar("Element", bound=np.generic)

_MAX_TABLE_BYTES = 1 << 32
"""Kernels address the tables with `u32`."""

_LAYOUTS = np.array([(len(kinds), *kinds, 0, 0)[: scanner.LAYOUT_SIZE] for kinds in RELATIONS.values()], np.uint32)


class Scan:
    """`scanner.Tables` says what each array holds. With `locate_subsets`, `subset_base` keeps all rows and points."""

    def __init__(self, reader: FolderReader, *, locate_subsets: bool = False) -> None:
        self._reader = reader
        self._layouts = _LAYOUTS.copy()
        if locate_subsets:
            self._layouts[SUBSET_BASE, -1] = POINT
        self.cells: Words = np.zeros(0, np.uint32)
        self.atoms: Words = np.zeros(scanner.ATOM_SIZE, np.uint32)
        self.names: NDArray[np.uint64] = np.zeros(0, np.uint64)
        self.buckets = np.zeros(1 << scanner.BUCKET_BITS, np.uint32)
        self.file_starts = np.zeros(len(reader.candidates) * RELATION_COUNT + 1, np.uint32)
        self.body_starts = np.full(len(reader.candidates) + 1, scanner.ATOM_SIZE, np.uint32)
        self.state = np.zeros(scanner.KIND_COUNTS + len(KIND_NAMES), np.uint32)
        self.state[scanner.ATOMS_USED] = scanner.ATOM_SIZE
        self.state[scanner.DAMAGED_FILE] = NONE

    def add(self, chunk: Chunk) -> bytearray:
        """Scan the chunk, and hand back its buffer."""
        # A cell and its separator take two bytes or more, and no more words of `names` than half their bytes.
        most_cells = max(chunk.ends, default=0) // 2
        self.cells = self._with_room(self.cells, scanner.CELLS_USED, most_cells)
        self.atoms = self._with_room(self.atoms, scanner.ATOMS_USED, most_cells * scanner.ATOM_SIZE)
        self.names = self._with_room(self.names, scanner.NAMES_USED, most_cells)
        tables = scanner.Tables(
            self.cells, self.atoms, self.names, self.buckets, self.file_starts, self.body_starts, self.state
        )
        text = Text(bytes=np.frombuffer(chunk.text, np.uint8), words=np.frombuffer(chunk.text, np.uint64))
        ends = np.array(chunk.ends, np.uint32)
        scanner.scan_chunk.launch(text, ends, chunk.first_file, self._layouts.ravel(), tables, threads=1, device="cpu")

        file, offset = int(self.state[scanner.DAMAGED_FILE]), int(self.state[scanner.DAMAGED_AT])
        if file != NONE:
            skipped = chunk.first_offset if file == chunk.first_file else 0
            raise _damaged_row(self._reader.path(file), skipped + offset)
        return chunk.text

    def _with_room(self, table: NDArray[Element], slot: int, room: int) -> NDArray[Element]:
        used = int(self.state[slot])
        if used + room <= len(table):
            return table
        most = _MAX_TABLE_BYTES // table.itemsize - 1
        if used + room > most:
            raise LimitError("These facts need a table of over 4 GiB. Check the bodies in several smaller folders.")
        # Pages that are never written cost nothing, so growing by much is cheaper than growing often.
        grown = np.empty(min(4 * (used + room), most), table.dtype)
        grown[:used] = table[:used]
        return grown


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
