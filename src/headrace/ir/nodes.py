"""The immutable nodes of a program.

Control flow is structured. Expressions are total and have no effects, so calls and atomics are statements.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import dataclass_transform

from headrace.ir.fields import conform
from headrace.ir.operators import AtomicOperator, BinaryOperator, UnaryOperator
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
    kind: IdKind


class Length(Node):
    buffer: str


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
    """Reads the bits of one 32-bit type as another."""

    type: Scalar
    operand: "Expression"


Expression = Constant | Variable | Id | Length | Load | Unary | Binary | Select | Cast | Bitcast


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


Statement = Assign | Store | Atomic | Call | If | For | Loop | Block | Prelude | Break | Continue | Return | Barrier
Body = tuple[Statement, ...]


class Declaration(Node):
    """A parameter or a local. The fields of a struct parameter are parameters named `struct.field`."""

    name: str
    type: Type


class WorkgroupArray(Node):
    """Memory that one workgroup shares. It starts at zero."""

    name: str
    element: Scalar
    length: int


class Function(Node):
    name: str
    parameters: tuple[Declaration, ...]
    body: Body
    locals: tuple[Declaration, ...] = ()
    results: tuple[Scalar, ...] = ()
    workgroup_arrays: tuple[WorkgroupArray, ...] = ()
    """Only an entry has any; it may pass them to the functions that it calls."""

    def scope(self) -> dict[str, Type]:
        """The type of every name."""
        names: dict[str, Type] = {array.name: Buffer(array.element, Access.OUT) for array in self.workgroup_arrays}
        return names | {declared.name: declared.type for declared in self.parameters + self.locals}


class Program(_Checked):
    """A kernel's entry, and every function that it calls."""

    entry: Function
    functions: tuple[Function, ...] = ()
    workgroup_size: int = 64
