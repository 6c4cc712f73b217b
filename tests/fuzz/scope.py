"""What the code being generated may use. The roles of buffers are what keeps it free of races."""

from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random

from headrace import ir
from headrace.ir import Scalar


class Role(Enum):
    INPUT = auto()
    """Never written, so any index may be read."""
    OWNED = auto()
    """Each invocation has `width` elements to itself. Its workgroup may read them between two barriers."""
    LOCAL = auto()
    """A local array, so any index may be read and written."""
    TOTAL = auto()
    """Any element is updated with one commutative atomic, whose result is dropped."""


@dataclass(frozen=True)
class Buffer:
    element: Scalar
    role: Role
    access: ir.Access = ir.Access.OUT
    width: int = 1
    operator: ir.AtomicOperator | None = None
    is_workgroup: bool = False
    rank: int = 1

    @property
    def type(self):
        return ir.Buffer(self.element, self.access)


@dataclass(frozen=True)
class Scope:
    random: Random
    types: tuple[Scalar, ...]
    workgroup_size: int
    buffers: dict[str, Buffer]
    variables: dict[str, Scalar]
    """Those that any statement may assign."""
    uniforms: dict[str, Scalar]
    """The same throughout a workgroup, and never assigned at random."""
    floats: tuple[ir.Load | ir.Variable, ...] = ()
    """Give any `f32` at all."""
    launch_rank: int = 1
    stays_together: bool = False
    """Invocations that enter a loop run it alike, so that `cpu` can give each a lane of a vector."""
    is_uniform: bool = False
    """Expressions must be the same throughout a workgroup."""
    is_sharing: bool = False
    """Between two barriers, where nothing is written."""
    streams: dict[str, ir.Binary] = field(default_factory=dict)
    """Inside a streaming loop, the one index of each buffer."""

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]
