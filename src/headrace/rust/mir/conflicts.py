"""Whether an access of one place touches what a borrow of another holds."""

from enum import Enum, auto

from headrace.rust.mir.body import Body
from headrace.rust.mir.places import Place


class Depth(Enum):
    """How far an access reaches into the parts of its place."""

    SURFACE = auto()
    """To none of them, as when a length is read."""
    SHALLOW = auto()
    """To those that lie behind no pointer."""
    OWNED = auto()
    """To all but those behind a reference, as a drop does."""
    DEEP = auto()


def conflicts(body: Body, borrowed: Place, accessed: Place, depth: Depth, *, is_guard: bool) -> bool:
    """A guard holds its place, but none of the parts.

    The dump marks neither unions nor destructors. So different fields never conflict here, and no drop reaches behind
    a reference.
    """
    if not borrowed.overlaps(accessed):
        return False
    length = len(accessed.projections)
    if len(borrowed.projections) <= length:
        return not is_guard or len(borrowed.projections) == length
    match depth:
        case Depth.SURFACE:
            return False
        case Depth.SHALLOW:
            return all(each.kind != "deref" for each in borrowed.projections[length:])
        case Depth.OWNED:
            return "reference" not in body.pointers(borrowed)[length:]
        case Depth.DEEP:
            return True


def is_overwritten(borrowed: Place, assigned: Place) -> bool:
    """Whether an assignment to the same local ends the loan. Two variable indices may differ, so they end nothing."""
    if [each.kind for each in assigned.projections] in ([], ["deref"]):
        return True
    shared = zip(borrowed.projections, assigned.projections, strict=False)
    return borrowed.overlaps(assigned) and not any(
        each.key.startswith("_") for pair in shared for each in pair if each.kind == "index"
    )
