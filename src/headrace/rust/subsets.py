"""A second read of some bodies, for the points of `subset_base`, which the loader passes over for speed."""

from contextlib import closing

import numpy as np

from headrace.analysis.borrows.facts import Subsets
from headrace.errors import InputError
from headrace.ops.arrays import Words, mask_of
from headrace.ops.relations import distinct, select
from headrace.rust.assembly import assemble, relation
from headrace.rust.crate import Crate
from headrace.rust.reader import FolderReader, unreadable
from headrace.rust.scan import Scan

_CHUNK_BYTES = 1 << 21


def read_subsets(crate: Crate) -> Subsets:
    """(longer, shorter, point) for all the crate's bodies, grouped by body. A point without an edge has none."""
    buffer = bytearray(_CHUNK_BYTES)
    try:
        reader = FolderReader(crate.folder, only=crate.body_names)
        scan = Scan(reader, locate_subsets=True)
        with closing(reader.chunks(lambda: buffer)) as chunks:
            for chunk in chunks:
                scan.add(chunk)
    except OSError as error:
        raise unreadable(error.filename or crate.folder, error) from error
    facts, again = crate.facts, assemble(scan, reader).facts
    subsets = relation(scan, len(reader.body_names), "subset_base")

    # `cfg_edge` is read first, so within a body its points have the same numbers in both reads.
    def as_first_read(points: Words) -> Words:
        renumbered: Words = points - (again.point_starts - facts.point_starts)[again.cfgs.graph_of[points]]
        return renumbered

    if not (
        np.array_equal(again.origin_starts, facts.origin_starts)
        and np.array_equal(as_first_read(again.cfgs.edges), facts.cfg_edge)
        and np.array_equal(distinct(again.outlives), distinct(facts.outlives))
    ):
        raise InputError(f"The facts in {crate.folder} changed after they were read. Check them again.")
    subsets = select(subsets, mask_of(again.cfgs.edges.reshape(-1), again.cfgs.node_count)[subsets[2]])
    subsets[2] = as_first_read(subsets[2])
    return Subsets(*subsets)
