"""The immutable nodes of a program.

Control flow is structured. Expressions are total and have no effects, so calls and atomics are statements.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import dataclass_transform

from headrace.ir.fields import conform
from headrace.ir.operators import AtomicOperator, BinaryOperator, SubgroupOperator, UnaryOperator
from headrace.ir.types import Access, Buffer, Location, Scalar, Type

NOWHERE = Location("<ir>", 0)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class _Checked:
    """Each subclass is a frozen dataclass whose fields are checked when it is made."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        conform(self)


class Node(_Checked):
    location: Location = field(default=NOWHERE, kw_only=True, compare=False, repr=False)


class Constant(Node):
    type: Scalar
    value: float


class Variable(Node):
    """A local or a parameter. It names a buffer only as the argument of a call."""

    name: str


class IdKind(Enum):
    GLOBAL = "global_id"
    LOCAL = "local_id"
    GROUP = "group_id"


class Id(Node):
    """Without an axis it counts in C order. A launch of several axes has no such `global_id`."""

    kind: IdKind
    axis: int | None = None


class Length(Node):
    """The number of all elements."""

    buffer: str


class Extent(Node):
    """The buffer's length along one axis."""

    buffer: str
    axis: int


class Position(Node):
    """The index, in C order, of the element at one index per axis. It is out of bounds if any of those is."""

    buffer: str
    indices: tuple["Expression", ...]


class Load(Node):
    """Gives 0 out of bounds. The index is `u32` or `i32`, and a negative one is out of bounds."""

    buffer: str
    index: "Expression"


class Unary(Node):
    operator: UnaryOperator
    operand: "Expression"


class Binary(Node):
    operator: BinaryOperator
    left: "Expression"
    right: "Expression"


class FusedMultiplyAdd(Node):
    """`left * right + addend`, of floats, rounded once."""

    left: "Expression"
    right: "Expression"
    addend: "Expression"


class Select(Node):
    """Evaluates only the side that it gives."""

    condition: "Expression"
    if_true: "Expression"
    if_false: "Expression"


class Cast(Node):
    """Integers wrap or sign-extend. A float truncates and saturates, and NaN gives 0. To `bool` is `!= 0`."""

    type: Scalar
    operand: "Expression"


class Bitcast(Node):
    """Reads the bits of a number as another type of its width."""

    type: Scalar
    operand: "Expression"


Expression = (
    Constant
    | Variable
    | Id
    | Length
    | Extent
    | Position
    | Load
    | Unary
    | Binary
    | FusedMultiplyAdd
    | Select
    | Cast
    | Bitcast
)


class Assign(Node):
    target: str
    value: Expression


class Store(Node):
    """Dropped out of bounds. Stores to different bytes never race."""

    buffer: str
    index: Expression
    value: Expression


class Atomic(Node):
    """Assigns the old value to `target`. Out of bounds it changes nothing and gives 0."""

    target: str
    operator: AtomicOperator
    buffer: str
    index: Expression
    operands: tuple[Expression, ...]


class Call(Node):
    """Scalars are passed by value and buffers by name. There is one target per result."""

    targets: tuple[str, ...]
    function: str
    arguments: tuple[Expression, ...]


class Branch(Node):
    condition: Expression
    body: "Body"


class If(Node):
    """Runs the first branch whose condition holds. An `elif` is one more branch, and so adds no depth."""

    branches: tuple[Branch, ...]
    otherwise: "Body" = ()


class For(Node):
    """Gives `variable` each value from `start` up to `stop`, or the same values backwards.

    The bounds are evaluated once, and assigning the variable does not affect the next iteration.
    """

    variable: str
    start: Expression
    stop: Expression
    body: "Body"
    reverse: bool = False


class Loop(Node):
    """Repeats until a `Break` or `Return`."""

    body: "Body"


class Block(Node):
    """Only groups statements: `Break` and `Continue` look through it."""

    body: "Body"


class Prelude(Block):
    """What a front end adds to evaluate a source statement, such as the calls inside its expressions.

    The limits count its contents as expressions, so that statements and their depth are those of the source.
    """


class Break(Node):
    pass


class Continue(Node):
    pass


class Return(Node):
    values: tuple[Expression, ...] = ()


class Barrier(Node):
    """Waits for the whole workgroup, whose earlier writes to any memory are then visible within it."""


class Subgroup(Node):
    """Like a barrier, it must be reached by the whole workgroup. Unlike one, it orders no access to memory."""

    target: str
    operator: SubgroupOperator
    operands: tuple[Expression, ...]


class Print(Node):
    """One line, shown when the launch ends. There is a text before each value, and one after the last."""

    texts: tuple[str, ...]
    values: tuple[Expression, ...] = ()


class Assert(Node):
    """If the condition is false the invocation goes on, and the launch raises. The message is made as in `Print`."""

    condition: Expression
    texts: tuple[str, ...] = ("",)
    values: tuple[Expression, ...] = ()


Statement = (
    Assign
    | Store
    | Atomic
    | Call
    | If
    | For
    | Loop
    | Block
    | Prelude
    | Break
    | Continue
    | Return
    | Barrier
    | Subgroup
    | Print
    | Assert
)
Body = tuple[Statement, ...]


class Declaration(Node):
    """A parameter or a local. The fields of a struct parameter are parameters named `struct.field`."""

    name: str
    type: Type


class FixedArray(Node):
    """It starts at zero."""

    name: str
    element: Scalar
    length: int
    shape: tuple[int, ...] = ()
    """If it has several axes."""


class WorkgroupArray(FixedArray):
    """Memory that one workgroup shares."""


class LocalArray(FixedArray):
    """Memory that one call of a function has to itself."""


class Function(Node):
    name: str
    parameters: tuple[Declaration, ...]
    body: Body
    locals: tuple[Declaration, ...] = ()
    results: tuple[Scalar, ...] = ()
    workgroup_arrays: tuple[WorkgroupArray, ...] = ()
    """Only an entry has any; it may pass them to the functions that it calls."""
    local_arrays: tuple[LocalArray, ...] = ()

    @property
    def arrays(self) -> tuple[FixedArray, ...]:
        return *self.workgroup_arrays, *self.local_arrays

    def scope(self) -> dict[str, Type]:
        """The type of every name."""
        names: dict[str, Type] = {array.name: Buffer(array.element, Access.OUT) for array in self.arrays}
        return names | {declared.name: declared.type for declared in self.parameters + self.locals}


class Program(_Checked):
    """A kernel's entry, and every function that it calls."""

    entry: Function
    functions: tuple[Function, ...] = ()
    workgroup_size: int = 64
    workgroup_shape: tuple[int, ...] = ()
    """For a launch of several axes. Without it, one of that size is chosen."""
