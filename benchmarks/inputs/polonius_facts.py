"""A crate's facts as one set of relations over numbers, in which no two bodies share an atom."""

from collections import defaultdict
from itertools import count, cycle
from pathlib import Path

import numpy as np

from headrace.ops.arrays import Integers

_KINDS = {
    "cfg_edge": ("point", "point"),
    "universal_region": ("origin",),
    "known_placeholder_subset": ("origin", "origin"),
    "subset_base": ("origin", "origin", "point"),
    "loan_issued_at": ("origin", "loan", "point"),
    "loan_killed_at": ("loan", "point"),
    "loan_invalidated_at": ("point", "loan"),
    "var_used_at": ("variable", "point"),
    "var_defined_at": ("variable", "point"),
    "var_dropped_at": ("variable", "point"),
    "use_of_var_derefs_origin": ("variable", "origin"),
    "drop_of_var_derefs_origin": ("variable", "origin"),
    "child_path": ("path", "path"),
    "path_is_var": ("path", "variable"),
    "path_assigned_at_base": ("path", "point"),
    "path_moved_at_base": ("path", "point"),
}


def merged_bodies(facts: Path) -> dict[str, Integers]:
    """The inputs of `polonius.dl`. The atoms of each kind are numbered from 0, in the order of their first mention."""
    counters = {kind: count() for kinds in _KINDS.values() for kind in kinds}
    parts = defaultdict(list)
    for body, folder in enumerate(sorted(facts.iterdir())):
        numbers = {kind: defaultdict(counter.__next__) for kind, counter in counters.items()}
        for name, kinds in _KINDS.items():
            cells = (folder / f"{name}.facts").read_text().split()
            atoms = [numbers[kind][cell] for kind, cell in zip(cycle(kinds), cells)]
            parts[name].append(np.array(atoms, np.int32).reshape(-1, len(kinds)))
        parts["universal_region"][-1] = np.insert(parts["universal_region"][-1], 1, body, axis=1)
        parts["body_point"].append(np.array([(body, point) for point in numbers["point"].values()], np.int32))
    return {name: np.concatenate(rows) for name, rows in parts.items()}
