"""The one interpreter of the language of library models.

It turns a model into five primitive effects on access paths. Points-to, slices and taint see only those, and each says
what they mean to it.
"""

import ast
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from headrace.errors import InputError

_ARGUMENT = re.compile(r"arg([0-9]{1,2})")
_MOST_CHARACTERS = 200
"""This keeps the nesting of an effect within Python's recursion limit."""

# The fewest and the most operands of each operator.
_VALUES = {"inside": (1, 2), "load": (1, 1), "contents": (1, 1), "call": (1, 16)}
_STATEMENTS = {"store": (2, 2), "copy": (2, 3), "write": (1, 1), "escape": (1, 1), "call": _VALUES["call"]}
_ATOMS = ("new", "library", "unknown", "rest", "nothing")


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
    return effect.function, *effect.arguments


def written_pointers(model: Model) -> list[AccessPath]:
    """The pointers that the function may write through."""
    return [effect.pointer for effect in model if isinstance(effect, Store | Write | Copy)]


def without_result(model: Model) -> Model:
    return tuple(effect for effect in model if not (isinstance(effect, Assign) and effect.target == RESULT))


class Translator:
    """Collects the effects of one model. A `call` inside a value becomes an effect of its own, ahead of its use."""

    def __init__(self) -> None:
        self.effects: list[Effect] = []
        self._place = ""

    def add(self, text: str, place: str) -> None:
        self._place = place = f"{place}: {text[:_MOST_CHARACTERS]!r}"
        if len(text) > _MOST_CHARACTERS:
            raise InputError(f"{place} is over {_MOST_CHARACTERS} characters long. Split it, with a `hidden.NAME`.")
        try:
            statements = ast.parse(text.strip()).body
        except (SyntaxError, ValueError):
            statements = []
        match statements:
            case [ast.Assign([ast.Name("result")], value)]:
                self.effects.append(Assign(RESULT, self._value(value)))
            case [ast.Assign([ast.Attribute(ast.Name("hidden")) as target], value)]:
                self.effects.append(Assign(self._value(target), self._value(value)))
            case [ast.Expr(ast.Call() as call)]:
                self.effects.append(self._statement(call))
            case _:
                choices = ", ".join(_STATEMENTS)
                raise InputError(f"{place} is no effect. Assign to `result` or `hidden.NAME`, or use {choices}.")

    def _statement(self, node: ast.Call) -> Effect:
        operator, (first, *others) = self._operation(node, _STATEMENTS)
        match operator:
            case "store":
                return Store(first, others[0])
            case "copy":
                return Copy(first, others[0], self._size(operator, others[1:]))
            case "write":
                return Write(first)
            case "escape":
                return Assign(UNKNOWN, first)
        return Callback(first, tuple(others))

    def _value(self, node: ast.expr) -> AccessPath:
        match node:
            case ast.Name(name) if numbered := _ARGUMENT.fullmatch(name):
                return argument(int(numbered[1]))
            case ast.Name(name) if name in _ATOMS:
                return AccessPath(Root[name.upper()])
            case ast.Attribute(ast.Name("hidden"), name):
                return AccessPath(Root.HIDDEN, name=name)
        operator, (first, *others) = self._operation(node, _VALUES)
        if operator == "call":
            earlier = sum(isinstance(effect, Callback) for effect in self.effects)
            self.effects.append(Callback(first, tuple(others)))
            return AccessPath(Root.CALLBACK, earlier)
        return first._replace(steps=(*first.steps, Step(Move[operator.upper()], self._size(operator, others))))

    def _operation(self, node: ast.expr, operators: dict[str, tuple[int, int]]) -> tuple[str, list[AccessPath]]:
        """The name of one of the operators, and its operands."""
        match node:
            case ast.Call(ast.Name(name), operands, []) if name in operators:
                fewest, most = operators[name]
                if not fewest <= len(operands) <= most:
                    wanted = fewest if fewest == most else f"{fewest} to {most}"
                    raise InputError(f"{self._place}: `{name}` has {len(operands)} operands. Give {wanted}.")
                return name, [self._value(operand) for operand in operands]
        known = [*operators] if operators is _STATEMENTS else ["arg0", "arg1", "hidden.NAME", *_ATOMS, *operators]
        raise InputError(f"{self._place}: `{ast.unparse(node)}` is unknown. Use one of {', '.join(known)}.")

    def _size(self, operator: str, optional: list[AccessPath]) -> int | None:
        if not optional:
            return None
        if optional[0] != argument(optional[0].position):
            raise InputError(f"{self._place}: the size in `{operator}` is no argument. Give one, such as `arg2`.")
        return optional[0].position
