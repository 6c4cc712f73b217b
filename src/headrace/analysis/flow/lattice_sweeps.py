"""The kernel that iterates a user's join and transfer, made for the types that they declare."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from headrace import lang as hr
from headrace.errors import InputError, KernelError
from headrace.graphs.shards import Columns
from headrace.graphs.solver import Sweep
from headrace.ir.types import Access, Buffer, Scalar
from headrace.lang.source import Func, Signature
from headrace.lang.types import SourceType, StructType, class_of, flatten

RUNNING, SETTLED, DIVERGED = range(3)
"""A column's status. `DIVERGED + n` says that the value of node `n` changed too often."""

_VISITS_PER_LAUNCH = 1 << 14
_FRESH = 1


@hr.struct
class Setup:
    is_boundary: hr.In[hr.u8]
    column_starts: hr.In[hr.u32]
    most_changes: hr.u32


def value_type(join: object, transfer: object) -> Scalar:
    """Checks that the two funcs fit each other."""
    joining, transferring = _signature(join, "`join`"), _signature(transfer, "`transfer`")
    kind = next(iter(joining.results), Scalar.BOOL)
    if kind is Scalar.BOOL or [*joining.parameters.values(), *joining.results] != [kind] * 3:
        raise InputError("`join` has the wrong types. Declare `(a: T, b: T) -> T`, with `T` one of u32, i32, u64, f32.")
    parameters = list(transferring.parameters.values())
    if len(parameters) != 4 or parameters[:3] != [Scalar.U32, Scalar.U32, kind] or transferring.results != (kind,):
        raise InputError(
            "`transfer` has the wrong types. "
            f"Declare `(node: hr.u32, column: hr.u32, value: hr.{kind}, data: ...) -> hr.{kind}`."
        )
    for name, leaf in flatten(list(transferring.parameters)[3], parameters[3]):
        if isinstance(leaf, Buffer) and leaf.access is Access.OUT:
            raise InputError(f"`{name}` of `transfer` is an Out, but columns run at the same time. Make it an `hr.In`.")
    return kind


def _signature(func: object, role: str) -> Signature:
    if not isinstance(func, Func):
        raise InputError(f"{role} is a {type(func).__name__}. Give a function that is decorated with `@hr.func`.")
    if func.source.signature.errors:
        raise KernelError(func.source.signature.errors)
    return func.source.signature


def _annotation(kind: SourceType) -> object:
    if isinstance(kind, Buffer):
        return hr.In[class_of(kind.element)]  # type: ignore[misc]
    return kind.cls if isinstance(kind, StructType) else class_of(kind)


@lru_cache(maxsize=32)
def sweeps(join: Func[..., Any], transfer: Func[..., Any]) -> tuple[hr.Kernel, Callable[..., object]]:
    """The kernel, and the struct of its values."""
    value: Any = class_of(value_type(join, transfer))
    given: Any = _annotation(list(transfer.source.signature.parameters.values())[3])

    @hr.struct
    class Values:
        bottom: value
        boundary: value
        arriving: hr.Out[value]
        leaving: hr.Out[value]
        marks: hr.Out[hr.u32]
        """Twice the number of changes, plus `_FRESH` if nothing has changed upstream since the last visit."""

    @hr.kernel
    def sweep(flow: Sweep, setup: Setup, columns: Columns, values: Values, data: given, status: hr.Out[hr.u32]) -> None:
        """One invocation advances one column of one graph, by a bounded number of sweeps."""
        if status[hr.global_id()] != RUNNING:
            return
        task = flow.schedule[hr.global_id()]
        column, first, last = task.column, task.first, task.last
        origin, stride = columns.origins[column - columns.first], columns.strides[column - columns.first]
        for _ in range(1 + _VISITS_PER_LAUNCH // max(last - first, 1)):
            changed = False
            for step in range(last - first):
                node = flow.order[last - 1 - step if flow.backward else first + step]
                position = origin + node * stride
                if values.marks[position] & _FRESH != 0:
                    continue
                values.marks[position] |= _FRESH
                incoming = values.boundary if setup.is_boundary[node] != 0 else values.bottom
                for edge in range(flow.sources.starts[node], flow.sources.starts[node + 1]):
                    incoming = join(incoming, values.leaving[origin + flow.sources.targets[edge] * stride])
                values.arriving[position] = incoming
                outgoing = transfer(node, column - setup.column_starts[task.graph], incoming, data)
                if outgoing != values.leaving[position]:
                    if values.marks[position] // 2 == setup.most_changes:
                        status[hr.global_id()] = DIVERGED + node
                        return
                    values.leaving[position], changed = outgoing, True
                    values.marks[position] += 2
                    for edge in range(flow.targets.starts[node], flow.targets.starts[node + 1]):
                        values.marks[origin + flow.targets.targets[edge] * stride] &= ~_FRESH
            if not changed:
                status[hr.global_id()] = SETTLED
                return

    return sweep, Values
