"""The names that kernels use in annotations and casts."""

import dataclasses
import inspect
import re
import sys
import typing
from collections import ChainMap
from collections.abc import Callable, Mapping
from numbers import Integral
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar, dataclass_transform

from headrace.backends.device import DTYPES
from headrace.ir.types import Access, Buffer, Scalar

T = TypeVar("T")


def _scalar_class(kind: Scalar, base: type) -> type:
    """Outside a kernel, a cast makes a constant of that type."""

    def convert(cls: type, value: Any = 0) -> Any:
        from headrace.ir import semantics

        source, plain = (Scalar.U64, int(value)) if isinstance(value, Integral) else (Scalar.F64, float(value))
        return base.__new__(cls, semantics.cast(source, kind)(plain))

    return type(kind.value, (base,), {"scalar": kind, "__new__": convert, "__module__": __name__})


if TYPE_CHECKING:
    u8 = int
    u32 = int
    i32 = int
    u64 = int
    i64 = int
    f32 = float
    f64 = float
else:
    u8, u32, i32, u64, i64 = (_scalar_class(Scalar(name), int) for name in ("u8", "u32", "i32", "u64", "i64"))
    f32, f64 = (_scalar_class(kind, float) for kind in (Scalar.F32, Scalar.F64))

_SCALARS: dict[object, Scalar] = {
    bool: Scalar.BOOL,
    u8: Scalar.U8,
    u32: Scalar.U32,
    i32: Scalar.I32,
    u64: Scalar.U64,
    i64: Scalar.I64,
    f32: Scalar.F32,
    f64: Scalar.F64,
    **{dtype.type: kind for kind, dtype in DTYPES.items()},
}


@dataclasses.dataclass(frozen=True)
class PerType:
    """A type or a constant that depends on the type which a generic function is specialised to."""

    choose: Callable[[Scalar], object]


def class_of(kind: object) -> type:
    return next(cls for cls, each in _SCALARS.items() if each is kind and isinstance(cls, type))


def resolve(value: object, element: Scalar | None) -> object:
    return value.choose(element) if element and isinstance(value, PerType) else value


ELEMENT = PerType(class_of)


class In(Generic[T]):
    """A read-only buffer."""

    if TYPE_CHECKING:
        shape: tuple[int, ...]
        size: int

        def __getitem__(self, index: int | tuple[int, ...]) -> T: ...
        def __len__(self) -> int: ...

        # As a descriptor, a struct's field is a buffer to a kernel while the constructor takes an array.
        def __get__(self, struct: object, owner: object = None) -> Self: ...
        def __set__(self, struct: object, array: object) -> None: ...


class Out(In[T]):
    """A read-write buffer."""

    if TYPE_CHECKING:

        def __setitem__(self, index: int | tuple[int, ...], value: T) -> None: ...


class Container:
    """A class of ours that a kernel takes as a struct of its annotated attributes, which the host may replace."""


class StructType(NamedTuple):
    cls: type
    fields: Mapping[str, "SourceType"]

    @property
    def is_vector(self) -> bool:
        return issubclass(self.cls, Container) and "items" in self.fields


class Record(NamedTuple):
    name: str
    element: Scalar
    fields: tuple[str, ...]

    @property
    def value_type(self) -> Scalar:
        return Buffer(self.element, Access.IN).value_type


class RecordBuffer(NamedTuple):
    record: Record
    access: Access


class Row(NamedTuple):
    """A local that names one record of a buffer. In the IR it holds the index of the first field."""

    buffer: str
    record: Record


SourceType = Scalar | Buffer | StructType | RecordBuffer | Row

RECORD = "__headrace_record__"
_STRUCT_SCOPE = "__headrace_scope__"
_HINTS = "__headrace_hints__"


@dataclass_transform()
def struct(cls: type[T]) -> type[T]:
    """Bundles buffers and uniforms into one argument. Instances are frozen dataclasses."""
    frame = sys._getframe(1)
    setattr(cls, _STRUCT_SCOPE, ChainMap(annotation_scope(cls, frame), frame.f_globals))
    return dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)


def annotation_scope(owner: Any, frame: FrameType) -> dict[str, object]:
    """The locals of the functions around `owner` that its annotations may name. Python keeps none for strings."""
    if frame.f_locals is frame.f_globals:
        return {}
    visible = dict(frame.f_locals)
    while (caller := frame.f_back) and caller.f_locals is not caller.f_globals:
        if frame.f_code not in caller.f_code.co_consts:
            break
        visible, frame = {**caller.f_locals, **visible}, caller
    # Keeping every local would keep the factory's arrays alive. Types are for the annotations of local variables.
    named = set(re.findall(r"\w+", str(list(inspect.get_annotations(owner).values()))))
    return {
        name: value
        for name, value in visible.items()
        if name in named or isinstance(value, type | ModuleType) or typing.get_origin(value)
    }


def scalar_of(value: object) -> Scalar | None:
    """The type that a class such as `u32` stands for."""
    return _SCALARS.get(value) if isinstance(value, type) else None


def source_type(
    annotation: object, generic: Scalar | None = None, enclosing: tuple[type, ...] = ()
) -> SourceType | None:
    """What an evaluated annotation means in a kernel."""
    cls: Any = typing.get_origin(annotation) or annotation
    arguments = typing.get_args(annotation)
    if cls in (In, Out) and arguments:
        element, access = resolve(arguments[0], generic), Access.IN if cls is In else Access.OUT
        if hasattr(element, RECORD):
            return RecordBuffer(getattr(element, RECORD), access)
        return (scalar := scalar_of(element)) and Buffer(scalar, access)
    if isinstance(cls, type) and (hasattr(cls, _STRUCT_SCOPE) or issubclass(cls, Container)) and cls not in enclosing:
        if _HINTS not in vars(cls):
            setattr(cls, _HINTS, typing.get_type_hints(cls, localns=getattr(cls, _STRUCT_SCOPE, None)))
        fields = {}
        for name, hint in getattr(cls, _HINTS).items():
            hint = hint[arguments] if arguments and getattr(hint, "__parameters__", ()) else hint
            if not (kind := source_type(hint, generic, (*enclosing, cls))):
                return None
            fields[name] = kind
        return StructType(cls, fields) if fields else None
    return scalar_of(resolve(annotation, generic))


def flatten(name: str, kind: SourceType) -> list[tuple[str, Scalar | Buffer]]:
    """The IR parameters that one Python parameter becomes."""
    if isinstance(kind, StructType):
        return [leaf for field, inner in kind.fields.items() for leaf in flatten(f"{name}.{field}", inner)]
    assert not isinstance(kind, Row)
    return [(name, Buffer(kind.record.element, kind.access) if isinstance(kind, RecordBuffer) else kind)]
