"""Loads a facts folder: one thread reads chunks of text while another scans them."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from headrace.errors import InputError
from headrace.rust.assembly import assemble
from headrace.rust.crate import Crate
from headrace.rust.reader import DUMP_ADVICE, FolderReader, unreadable
from headrace.rust.relations import RELATION_COUNT
from headrace.rust.scan import Scan

CHUNK_BYTES = 1 << 21
_CHUNKS_IN_FLIGHT = 4


def load(folder: Path, *, progress: Callable[[int, int], None] | None = None) -> Crate:
    """The facts of one body's folder, or of a folder of those. `progress` is told the bodies read, and their count."""
    try:
        reader = FolderReader(folder)
        scan = Scan(reader)
        with ThreadPoolExecutor(1) as worker:
            in_flight: deque[Future[bytearray]] = deque()

            def next_buffer() -> bytearray:
                return in_flight.popleft().result() if len(in_flight) == _CHUNKS_IN_FLIGHT else bytearray(CHUNK_BYTES)

            with closing(reader.chunks(next_buffer)) as chunks:
                for chunk in chunks:
                    in_flight.append(worker.submit(scan.add, chunk))
                    if progress:
                        progress(len(reader.body_names), len(reader.candidates))
            for scanned in in_flight:
                scanned.result()
    except OSError as error:
        raise unreadable(error.filename or folder, error) from error

    if not reader.body_names:
        raise InputError(
            f"{folder} holds no bodies. Give the folder that `-Znll-facts-dir` named, one body's folder inside it, "
            "a Cargo project or a `.rs` file."
        )
    graph_sizes = np.diff(scan.file_starts)[::RELATION_COUNT][: len(reader.body_names)]
    if not graph_sizes.all():
        empty = reader.path(int(graph_sizes.argmin()) * RELATION_COUNT)
        raise InputError(f"{empty} is empty, and no body is without an edge. {DUMP_ADVICE}")
    return assemble(scan, reader)
