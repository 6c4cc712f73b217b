"""One declaration holds all there is to know about an operation."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from headrace import lang as hr
from headrace.errors import InputError, KernelError
from headrace.ir.types import Scalar
from headrace.lang.source import Func, SourceFunction
from headrace.ops.laws import Law

if TYPE_CHECKING:
    from headrace.ops.samples import Draw

F = TypeVar("F", bound=Callable[..., Any])

_ID = re.compile(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+")
_PORT = re.compile(r"\s*(\w+): (T|bytes|bool|u8|u32|i32|u64|f32)(\[,?\])?\s*")


@dataclass(frozen=True)
class Port:
    """An input or an output: `u32` is a scalar, `T[]` a flat array, `u8[,]` a table, `bytes[]` a batch of strings."""

    name: str
    element: str
    rank: int = 0

    def kind(self, generic: Scalar) -> Scalar:
        return {"T": generic, "bytes": Scalar.U8}.get(self.element) or Scalar(self.element)

    def __str__(self) -> str:
        return f"{self.name}: {self.element}{('', '[]', '[,]')[self.rank]}"


@dataclass(eq=False, repr=False)
class Op:
    id: str
    function: Callable[..., Any]
    reference: Callable[..., Any]
    types: tuple[Scalar, ...]
    """What `T` may be. An op without a `T` lists one type, which is ignored."""
    laws: Sequence[Law]
    limits: str
    tolerance: float
    """The relative error allowed in `f32` results."""
    sample: Callable[["Draw"], Sequence[object]] | None

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def ports(self) -> tuple[Sequence[Port], Sequence[Port]]:
        """The inputs and the outputs."""
        raise NotImplementedError

    @property
    def signature(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in self.ports)
        is_generic = any(port.element == "T" for ports in self.ports for port in ports)
        return f"({inputs}) -> ({outputs})" + (f" for T in {', '.join(self.types)}" if is_generic else "")

    def kernels(self, kind: Scalar) -> list[hr.Kernel]:
        raise NotImplementedError

    def call_depth(self, kind: Scalar) -> int:
        """How deep calls nest in its kernels. For a scalar op, that is what a call to it adds."""
        return max((_call_depth(kernel) for kernel in self.kernels(kind)), default=0)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **options)

    def __repr__(self) -> str:
        return f"<op {self.id}>"


@dataclass(eq=False, repr=False)
class ScalarOp(Op, Func[..., Any]):
    """In a kernel it is inlined. Outside one it applies to arrays, element by element."""

    source: SourceFunction
    _maps: dict[tuple[Scalar, tuple[bool, ...]], hr.Kernel] = field(default_factory=dict)

    def source_for(self, kind: Scalar | None) -> SourceFunction | None:
        if not self.source.generic_parameters or kind is self.types[0]:
            return self.source.specialized(self.types[0], self.id)
        return self.source.specialized(kind, f"{self.id}.{kind}") if kind and kind in self.types else None

    @cached_property
    def ports(self) -> tuple[Sequence[Port], Sequence[Port]]:
        first, last = (self.source.specialized(kind).signature for kind in (self.types[0], self.types[-1]))
        if first.errors:
            raise KernelError(first.errors)
        if len(first.results) != 1 or not all(isinstance(kind, Scalar) for kind in first.parameters.values()):
            raise InputError(f"The scalar op `{self.id}` must take scalars and return one. Else use `ops.array_op`.")
        generic = self.source.generic_parameters
        inputs = [Port(name, "T" if name in generic else str(kind)) for name, kind in first.parameters.items()]
        return inputs, [Port("result", str(first.results[0]) if first.results == last.results else "T")]

    def kernels(self, kind: Scalar) -> list[hr.Kernel]:
        return [self.map_kernel(kind, (True,) * len(self.ports[0]))]

    def map_kernel(self, kind: Scalar, is_array: tuple[bool, ...]) -> hr.Kernel:
        from headrace.ops import elementwise

        if (kind, is_array) not in self._maps:
            self._maps[kind, is_array] = elementwise.map_kernel(self.source_for(kind) or self.source, is_array)
        return self._maps[kind, is_array]

    @cached_property
    def _python_signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def __call__(self, *arguments: Any, out: object = None, device: hr.DeviceLike = None, **named: Any) -> Any:
        from headrace.ops import elementwise

        try:
            given = self._python_signature.bind(*arguments, **named).arguments
        except TypeError as error:
            raise InputError(f"`{self.id}` takes {self.signature}: {error}. Give each input once.") from None
        return elementwise.apply(self, given, out, device)


@dataclass(eq=False, repr=False)
class ArrayOp(Op):
    _ports: tuple[Sequence[Port], Sequence[Port]]
    _kernels: Sequence[hr.Kernel | Mapping[Scalar, hr.Kernel]]

    @property
    def ports(self) -> tuple[Sequence[Port], Sequence[Port]]:
        return self._ports

    def kernels(self, kind: Scalar) -> list[hr.Kernel]:
        stored = Scalar.U8 if kind is Scalar.BOOL else kind
        found = (each if isinstance(each, hr.Kernel) else each.get(stored) for each in self._kernels)
        return [kernel for kernel in found if kernel]


def scalar_op(
    id: str,
    *,
    reference: Callable[..., Any],
    laws: Iterable[Law] = (),
    limits: str = "",
    tolerance: float = 0.0,
    sample: Callable[["Draw"], Sequence[object]] | None = None,
    types: Iterable[Scalar] = (Scalar.U32,),
) -> Callable[[Callable[..., Any]], ScalarOp]:
    """Registers a function in the kernel language, from scalars to one scalar. Its docstring is the op's doc.

    `reference` computes one result from Python numbers; an integer is then wrapped into the result's type.
    """
    frame = sys._getframe(1)

    def declare(function: Callable[..., Any]) -> ScalarOp:
        source = SourceFunction(function, frame)
        return _register(
            ScalarOp(id, function, reference, tuple(types), tuple(laws), limits, tolerance, sample, source)
        )

    return declare


def array_op(
    id: str,
    signature: str,
    *,
    reference: Callable[..., Any],
    kernels: Iterable[hr.Kernel | Mapping[Scalar, hr.Kernel]] = (),
    laws: Iterable[Law] = (),
    limits: str = "",
    tolerance: float = 0.0,
    sample: Callable[["Draw"], Sequence[object]] | None = None,
    types: Iterable[Scalar] = (Scalar.U32,),
) -> Callable[[F], F]:
    """Registers a function that launches kernels. It takes its inputs by position, and `device=`.

    `signature` reads like `(values: u32[], count: u32) -> (result: u32[])`. `reference` takes and gives NumPy arrays.
    `sample` makes valid inputs from a `Draw`, where random ones of one length would not be.
    """
    inputs, _, outputs = signature.partition("->")
    ports = _parse_ports(inputs, signature), _parse_ports(outputs, signature)

    def declare(function: F) -> F:
        shared = id, function, reference, tuple(types), tuple(laws), limits, tolerance, sample
        _register(ArrayOp(*shared, ports, tuple(kernels)))
        return function

    return declare


Declared = TypeVar("Declared", bound=Op)

_ops: dict[str, Op] = {}


def _register(op: Declared) -> Declared:
    if not all(isinstance(law, Law) for law in op.laws):
        raise InputError(f"`laws` of `{op.id}` holds something else. Make each with a call, as in `Law.involution()`.")
    if not _ID.fullmatch(op.id) or op.id.rpartition(".")[2] in list(Scalar):
        raise InputError(
            f"{op.id!r} is no op id. Use dotted lower-case words, as in `mine.double`, not ending in a type."
        )
    if _ops.setdefault(op.id, op) is not op:
        raise InputError(f"An op named `{op.id}` is already registered. Choose another id.")
    return op


def _call_depth(kernel: hr.Kernel) -> int:
    from headrace.ir import nodes, walk

    program = kernel.program
    functions = {function.name: function for function in program.functions}
    depth, level = 0, [program.entry]
    while called := {
        each.function for caller in level for each in walk.statements(caller.body) if isinstance(each, nodes.Call)
    }:
        depth, level = depth + 1, [functions[name] for name in called]
    return depth


def _parse_ports(text: str, signature: str) -> list[Port]:
    matches = [_PORT.fullmatch(part) for part in re.split(r",(?!\])", text.strip().removeprefix("(").removesuffix(")"))]
    if not all(matches):
        raise InputError(f"{signature!r} is no signature. Write it like '(values: u32[], count: u32) -> (sum: u32)'.")
    return [Port(match[1], match[2], len(match[3] or "[") - 1) for match in matches if match]


def registry() -> dict[str, Op]:
    """Every op by its id, in order. The standard ones register themselves as they are imported."""
    import headrace.ops.public  # noqa: F401

    return dict(sorted(_ops.items()))


def all_ops() -> list[Op]:
    return list(registry().values())


def select_ops(ids: str | Iterable[str] | None) -> list[Op]:
    """The ops of these ids or families; by default all."""
    if ids is None:
        return all_ops()
    names = [ids] if isinstance(ids, str) else ids
    return [
        op for name in names for op in [each for each in all_ops() if each.id.startswith(f"{name}.")] or [find(name)]
    ]


def find(id: str) -> Op:
    if op := registry().get(id):
        return op
    import difflib

    ids = list(registry())
    near = [each for each in ids if each.endswith(f".{id}")] or difflib.get_close_matches(id, ids, 3)
    raise InputError(
        f"There is no op `{id}`. " + (f"Did you mean {' or '.join(near)}?" if near else "See `headrace ops`.")
    )
