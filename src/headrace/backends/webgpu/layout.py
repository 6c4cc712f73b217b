"""How a kernel's arguments reach WGSL.

Binding 0 is a uniform buffer of 32-bit words: the number of threads, one of padding, then two per parameter. For a
buffer those are its length and the word at which it starts in its binding; for a uniform, its low and high bits. The
storage bindings follow.
"""

from headrace.ir.nodes import Function
from headrace.ir.types import Access, Buffer

GUARANTEED_STORAGE_BINDINGS = 8
HEADER_WORDS = 2


def padded(size: int) -> int:
    """WebGPU copies only whole words."""
    return -(-size // 4) * 4


def uniform_vectors(entry: Function) -> int:
    """The size of binding 0, in vectors of four words."""
    return -(-(HEADER_WORDS + 2 * len(entry.parameters)) // 4)


def storage_bindings(entry: Function, limit: int) -> list[list[int]]:
    """The positions of the parameters in each binding, all of one access mode.

    Past the limit, some buffers share a binding, which costs a copy at each launch. Read-only ones go first, as they
    need no copy back, and among those the fields of structs, which are mostly small tables.
    """
    parameters = entry.parameters
    bindings = [[position] for position, each in enumerate(parameters) if isinstance(each.type, Buffer)]
    for access in (Access.IN, Access.OUT):
        if len(bindings) > limit:
            own = [
                at for at, each in enumerate(parameters) if isinstance(each.type, Buffer) and each.type.access is access
            ]
            shared = sorted(own, key=lambda at: ("." not in parameters[at].name, -at))[: len(bindings) - limit + 1]
            bindings = [binding for binding in bindings if binding[0] not in shared] + [sorted(shared)] * bool(shared)
    return bindings
