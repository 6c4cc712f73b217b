"""The primitive effects that a model of an external function comes down to.

`models.py` alone knows the language of model files. Points-to, slices and taint see only these effects, and each says
what they mean to it.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, assert_never


class Root(Enum):
    """What an access path starts from."""

    ARGUMENT = auto()
    REST = auto()
    """Any variadic argument."""
    RESULT = auto()
    NEW = auto()
    """The address of an object that belongs to the call site."""
    LIBRARY = auto()
    """The address of the C library's own memory."""
    UNKNOWN = auto()
    """All that unknown code holds."""
    HIDDEN = auto()
    """A variable inside the library, which all models share."""
    CALLBACK = auto()
    """What an earlier `Callback` of the model returned."""
    NOTHING = auto()


class Move(Enum):
    INSIDE = auto()
    """To any place in the same object."""
    LOAD = auto()
    """To the pointer that is stored at this place."""
    CONTENTS = auto()
    """To any pointer that is stored anywhere in the object."""


class Step(NamedTuple):
    move: Move
    size: int | None = None
    """For `INSIDE`: the position of the argument that says how large an element is."""


class AccessPath(NamedTuple):
    """A value at a call: a root, and the steps that lead on from it."""

    root: Root
    position: int = 0
    """Of an `ARGUMENT` among the arguments, or of a `CALLBACK` among the model's callbacks."""
    name: str = ""
    """Of a `HIDDEN` variable."""
    steps: tuple[Step, ...] = ()


RESULT, NEW, UNKNOWN, REST = map(AccessPath, (Root.RESULT, Root.NEW, Root.UNKNOWN, Root.REST))


def argument(position: int) -> AccessPath:
    return AccessPath(Root.ARGUMENT, position)


@dataclass(frozen=True)
class Assign:
    """`target = value`, where the target is `RESULT`, `UNKNOWN` or a hidden variable."""

    target: AccessPath
    value: AccessPath


@dataclass(frozen=True)
class Store:
    """`*pointer = value`"""

    pointer: AccessPath
    value: AccessPath


@dataclass(frozen=True)
class Write:
    """Fills `*pointer` with data that holds no pointer."""

    pointer: AccessPath


@dataclass(frozen=True)
class Copy:
    """`memcpy(pointer, source, size)`, where `size` is the position of an argument."""

    pointer: AccessPath
    source: AccessPath
    size: int | None = None


@dataclass(frozen=True)
class Callback:
    """`function(*arguments)`"""

    function: AccessPath
    arguments: tuple[AccessPath, ...]


Effect = Assign | Store | Write | Copy | Callback
Model = tuple[Effect, ...]


def paths_used(effect: Effect) -> tuple[AccessPath, ...]:
    """The values that the effect depends on."""
    match effect:
        case Assign(_, path) | Write(path):
            return (path,)
        case Store(pointer, other) | Copy(pointer, other):
            return pointer, other
        case Callback(function, arguments):
            return function, *arguments
        case _:
            assert_never(effect)


def written_pointers(model: Model) -> list[AccessPath]:
    """The pointers that the function may write through."""
    return [effect.pointer for effect in model if isinstance(effect, Store | Write | Copy)]


def without_result(model: Model) -> Model:
    return tuple(effect for effect in model if not (isinstance(effect, Assign) and effect.target == RESULT))
