"""Accesses that are resolved together, and what is kept while one such group is at work."""

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    Access,
)
from headrace.analysis.pointers.locations import (
    Tables,
)
from headrace.analysis.pointers.rows import Rows
from headrace.analysis.pointers.views import Use
from headrace.ops.arrays import NONE


@hr.record
class Group:
    """Accesses of one kind, step and type, whose pointers all grew from the set `before` to the set `after`."""

    kind: hr.u32
    offset: hr.u32
    stride: hr.u32
    span: hr.u32
    struct: hr.u32
    moved: hr.u32
    how: hr.u32
    before: hr.u32
    after: hr.u32
    first: hr.u32
    last: hr.u32
    """The nodes that they load to, store from or shift to are `others[first:last]`."""
    shifted: hr.u32
    """For shifts and casts, `resolve` puts the set of their new results here."""


@hr.record
class Progress:
    groups_done: hr.u32
    groups_begun: hr.u32
    """A group that was interrupted is begun again, so this serves as a fresh mark each time."""


@hr.struct
class Scratch:
    rows: hr.Out[Rows]
    wanted: hr.In[hr.u32]
    """A dense row of the locations to visit at all."""
    before: hr.Out[hr.u32]
    """A dense row."""
    group: hr.Out[Group]
    use: hr.Out[Use]
    starts: hr.Vector[hr.u32]
    """Where the group's struct starts for one location."""
    found: hr.Vector[hr.u32]
    """The nodes that the group loads from or stores to, or the entries of the set that it shifts to."""
    progress: hr.Out[Progress]
    is_patient: hr.u32
    """Whether the conversions of parameters wait, since those may only look at what another function allocated."""


@hr.func
def is_storing(kind: hr.u32) -> bool:
    return kind == Access.STORE or kind == Access.INITIALIZE or kind == Access.COPY_IN


@hr.func
def add_members(entries: hr.Vector[hr.u32], index: hr.u32, word: hr.u32) -> bool:
    """Adds to the entries of a set. This and `note` give False if room is short."""
    if not entries.has_room(2):
        return False
    if word != 0:
        if len(entries) == 0 or entries[len(entries) - 2] != index:
            entries.append(index)
            entries.append(0)
        entries[len(entries) - 1] |= word
    return True


@hr.func
def note(tables: Tables, scratch: Scratch, node: hr.u32) -> bool:
    """Lists a node that the group loads from or stores to, once."""
    if node == NONE or not scratch.found.has_room(1):
        return False
    if tables.marks[node] != scratch.progress[0].groups_begun:
        tables.marks[node] = scratch.progress[0].groups_begun
        scratch.found.append(node)
    return True
