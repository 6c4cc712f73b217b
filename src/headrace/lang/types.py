"""The names that kernels use in annotations and casts."""

import dataclasses
import sys
import typing
from collections.abc import Mapping
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, dataclass_transform

from headrace.ir import semantics
from headrace.ir.types import Access, Buffer, Scalar

T = TypeVar("T")


def _scalar_class(kind: Scalar, base: type) -> type:
    """Outside a kernel, a cast makes a constant of that type."""

    def convert(cls: type, value: float = 0) -> Any:
        source = Scalar.F32 if isinstance(value, float) else Scalar.U64
        return base.__new__(cls, semantics.cast(source, kind)(value if source is Scalar.F32 else int(value)))

    return type(kind.value, (base,), {"scalar": kind, "__new__": convert, "__module__": __name__})


if TYPE_CHECKING:
    u8 = int
    u32 = int
    i32 = int
    u64 = int
    f32 = float
else:
    u8, u32, i32, u64 = (_scalar_class(kind, int) for kind in (Scalar.U8, Scalar.U32, Scalar.I32, Scalar.U64))
    f32 = _scalar_class(Scalar.F32, float)

_SCALARS: dict[object, Scalar] = {
    bool: Scalar.BOOL,
    u8: Scalar.U8,
    u32: Scalar.U32,
    i32: Scalar.I32,
    u64: Scalar.U64,
    f32: Scalar.F32,
}


class In(Generic[T]):
    """A read-only buffer."""

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> T: ...
        def __len__(self) -> int: ...

        # As a descriptor, a struct's field is a buffer to a kernel while the constructor takes an array.
        def __get__(self, struct: object, owner: object = None) -> Self: ...
        def __set__(self, struct: object, array: object) -> None: ...


class Out(In[T]):
    """A read-write buffer."""

    if TYPE_CHECKING:

        def __setitem__(self, index: int, value: T) -> None: ...


@dataclasses.dataclass(frozen=True)
class StructType:
    cls: type
    fields: Mapping[str, "SourceType"]


SourceType = Scalar | Buffer | StructType

_STRUCT_SCOPE = "__headrace_scope__"


@dataclass_transform()
def struct(cls: type[T]) -> type[T]:
    """Bundles buffers and uniforms into one argument. Instances are frozen dataclasses."""
    setattr(cls, _STRUCT_SCOPE, annotation_scope(sys._getframe(1)))
    return dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)


def annotation_scope(frame: FrameType) -> dict[str, object]:
    """The types among a factory's locals, which postponed annotations name but do not close over."""
    if frame.f_locals is frame.f_globals:
        return {}
    return {
        name: value
        for name, value in frame.f_locals.items()
        if isinstance(value, type | ModuleType) or typing.get_origin(value)
    }


def scalar_of(value: object) -> Scalar | None:
    """The type that a class such as `u32` stands for."""
    return _SCALARS.get(value) if isinstance(value, type) else None


def source_type(annotation: object) -> SourceType | None:
    """What an evaluated annotation means in a kernel."""
    origin = typing.get_origin(annotation)
    if origin in (In, Out):
        element = scalar_of(typing.get_args(annotation)[0])
        return element and Buffer(element, Access.IN if origin is In else Access.OUT)
    if isinstance(annotation, type) and hasattr(annotation, _STRUCT_SCOPE):
        hints = typing.get_type_hints(annotation, localns=getattr(annotation, _STRUCT_SCOPE))
        fields = {name: kind for name, hint in hints.items() if (kind := source_type(hint))}
        return StructType(annotation, fields) if len(fields) == len(hints) else None
    return scalar_of(annotation)


def flatten(name: str, kind: SourceType) -> list[tuple[str, Scalar | Buffer]]:
    """The IR parameters that one Python parameter becomes."""
    if isinstance(kind, StructType):
        return [leaf for field, inner in kind.fields.items() for leaf in flatten(f"{name}.{field}", inner)]
    return [(name, kind)]
