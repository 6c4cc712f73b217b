"""The one interpreter of the language of library models.

It turns a model into a few primitive effects on access paths. Points-to, slices and taint see only those, and each says
what they mean to it.
"""

import ast
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from headrace.errors import InputError

_ARGUMENT = re.compile(r"arg([0-9]{1,2})")
_MOST_CHARACTERS = 200
"""This keeps the nesting of an effect within Python's recursion limit."""
_MOST_FACTOR = 1 << 20

# The fewest and the most operands of each operator.
_VALUES = {"inside": (1, 2), "load": (1, 1), "contents": (1, 1), "onward": (1, 1), "symbol": (1, 1)}
_CALLS = {"call": (1, 16), "call_now": (1, 16)}
_SIZED = {"write": (1, 2), "set": (1, 1), "fill": (2, 2), "read": (1, 2), "send": (2, 2), "receive": (2, 2)}
_STATEMENTS = {"store": (2, 2), "copy": (2, 3), **_SIZED, "escape": (1, 1), **_CALLS}
_ATOMS = ("new", "library", "unknown", "rest", "nothing", "derived", "text", "virtual")


class Root(Enum):
    """What an access path starts from."""

    ARGUMENT = auto()
    REST = auto()
    """Any variadic argument."""
    ONWARD = auto()
    """Any argument from a position on."""
    RESULT = auto()
    NEW = auto()
    """The address of an object that belongs to the call site."""
    LIBRARY = auto()
    """The address of the C library's own memory."""
    UNKNOWN = auto()
    """All that unknown code holds."""
    HIDDEN = auto()
    """A variable inside the library, which all models share."""
    STATE = auto()
    """The address of a named object of the library, which is the external variable of that name if there is one."""
    SYMBOL = auto()
    """The address of whatever the linker knows by the name that an argument gives."""
    DERIVED = auto()
    """Data that is computed from the arguments and what they point to. It holds no pointer."""
    TEXT = auto()
    """The same, but computed from just what the model reads."""
    VIRTUAL = auto()
    """The address of a table of virtual functions that the library defines."""
    CALLBACK = auto()
    """What an earlier `Callback` of the model returned."""
    NOTHING = auto()


_POSITIONAL = (Root.ARGUMENT, Root.ONWARD, Root.SYMBOL)


class Move(Enum):
    INSIDE = auto()
    """To any place in the same object."""
    OFFSET = auto()
    """To a later place in the same object."""
    LOAD = auto()
    """To the pointer that is stored at this place."""
    CONTENTS = auto()
    """To any pointer that is stored anywhere in the object."""


class Size(NamedTuple):
    """A number of bytes: the product of a constant, some arguments and, for a count of words, the size of a pointer."""

    positions: tuple[int, ...] = ()
    factor: int = 1
    is_in_words: bool = False


WORD = Size(is_in_words=True)
ONE = Size(factor=0)
"""As many bytes as one value has, or one string: those of the member that the pointer visibly leads to."""


class Step(NamedTuple):
    move: Move
    size: Size | None = None
    """For `INSIDE`, how large an element is, and for `OFFSET`, how far it leads."""


class AccessPath(NamedTuple):
    """A value at a call: a root, and the steps that lead on from it."""

    root: Root
    position: int = 0
    """Among the arguments, or for a `CALLBACK` among the model's callbacks."""
    name: str = ""
    """Of a `HIDDEN` variable or a `STATE` object."""
    steps: tuple[Step, ...] = ()

    def then(self, move: Move, size: Size | None = None) -> "AccessPath":
        return self._replace(steps=(*self.steps, Step(move, size)))

    def split(self) -> tuple["AccessPath", tuple[Step, ...]]:
        """The path up to its last load, and the steps that move within the object that it leads to."""
        loads = [index + 1 for index, step in enumerate(self.steps) if step.move in (Move.LOAD, Move.CONTENTS)]
        end = max(loads, default=0)
        return self._replace(steps=self.steps[:end]), self.steps[end:]

    def loaded_from(self) -> "AccessPath | None":
        """The pointer of its last load, if it has one."""
        base, _ = self.split()
        if not base.steps:
            return None
        pointer = base._replace(steps=base.steps[:-1])
        return pointer if base.steps[-1].move is Move.LOAD else pointer.then(Move.INSIDE)


RESULT, NEW, UNKNOWN, REST = map(AccessPath, (Root.RESULT, Root.NEW, Root.UNKNOWN, Root.REST))
ERRNO = AccessPath(Root.STATE, name="errno")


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
    """Puts data that holds no pointer into `*pointer`: up to `size` bytes, or all of them if it `fills`."""

    pointer: AccessPath
    size: Size | None = None
    fills: bool = False


@dataclass(frozen=True)
class Read:
    """What the call does depends on up to `size` bytes at `pointer`."""

    pointer: AccessPath
    size: Size | None = None


@dataclass(frozen=True)
class Transfer:
    """The bytes at `pointer` go to a file, a pipe or a socket, or come from one, with any pointers among them."""

    pointer: AccessPath
    size: Size
    is_sent: bool


@dataclass(frozen=True)
class Copy:
    """`memcpy(pointer, source, size)`"""

    pointer: AccessPath
    source: AccessPath
    size: Size | None = None


@dataclass(frozen=True)
class Callback:
    """`function(*arguments)`"""

    function: AccessPath
    arguments: tuple[AccessPath, ...]
    is_immediate: bool = False
    """Whether it only runs before the call returns, and in the same thread."""


Effect = Assign | Store | Write | Read | Transfer | Copy | Callback
Model = tuple[Effect, ...]


def paths_used(effect: Effect) -> tuple[AccessPath, ...]:
    """The values that the effect depends on."""
    match effect:
        case Assign(_, path) | Write(path) | Read(path) | Transfer(path):
            return (path,)
        case Store(pointer, other) | Copy(pointer, other):
            return pointer, other
    return effect.function, *effect.arguments


def paths_accessed(effect: Effect) -> list[AccessPath]:
    """The pointers that the effect reads or writes through, and those that its values are loaded through."""
    loaded = (pointer for path in paths_used(effect) if (pointer := path.loaded_from()))
    match effect:
        case Copy(pointer, source):
            return [pointer, source, *loaded]
        case Write(pointer) | Read(pointer):
            return [pointer]
        case Store(pointer):
            return [pointer, *loaded]
    return [*loaded]


def written_pointers(model: Model) -> list[AccessPath]:
    """The pointers that the function may write through."""
    return [effect.pointer for effect in model if isinstance(effect, Store | Write | Copy)]


def without_result(model: Model) -> Model:
    return tuple(effect for effect in model if not (isinstance(effect, Assign) and effect.target == RESULT))


def returning_in_memory(model: Model, *, is_anywhere: bool) -> Model:
    """The model for a function that takes the address of its result before its other arguments.

    What it returns goes to the first word there, or with `is_anywhere` to all of it.
    """

    def moved(part: Any) -> Any:
        match part:
            case AccessPath(root, position, name, steps):
                return AccessPath(root, position + (root in _POSITIONAL), name, moved(steps))
            case Step(move, size):
                return Step(move, moved(size))
            case Size(positions):
                return part._replace(positions=tuple(each + 1 for each in positions))
            case tuple():
                return tuple(map(moved, part))
            case Assign(target, value) if target == RESULT:
                return Store(result, moved(value))
        return type(part)(*moved(tuple(vars(part).values()))) if isinstance(part, Effect) else part

    result = argument(0).then(Move.INSIDE) if is_anywhere else argument(0)
    return *moved(model), Write(result, None if is_anywhere else WORD, fills=not is_anywhere)


def is_allocator(model: Model | None) -> bool:
    """Whether the function returns a new object, and neither keeps it nor puts a pointer into it."""
    moves = (effect for effect in model or () if not isinstance(effect, Read | Write))
    return [effect for effect in moves if any(path.root is Root.NEW for path in paths_used(effect))] == [
        Assign(RESULT, NEW)
    ]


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
                self.effects += self._statement(call)
            case _:
                choices = ", ".join(_STATEMENTS)
                raise InputError(f"{place} is no effect. Assign to `result` or `hidden.NAME`, or use {choices}.")

    def _statement(self, node: ast.Call) -> list[Effect]:
        operator, (operand, *others) = self._operation(node, _STATEMENTS)
        first = self._value(operand)
        if operator in _CALLS:
            return [Callback(first, tuple(map(self._value, others)), operator == "call_now")]
        match operator:
            case "store":
                return [Store(first, self._value(others[0]))]
            case "copy":
                return [Copy(first, self._value(others[0]), self._size(operator, others[1:]))]
            case "escape":
                return [Assign(UNKNOWN, first)]
        size = ONE if operator == "set" else self._size(operator, others)
        access = Read(first, size) if operator in ("read", "send") else Write(first, size, operator == "fill")
        is_transfer = operator in ("send", "receive")
        return [access, Transfer(first, size, operator == "send")] if is_transfer and size else [access]

    def _value(self, node: ast.expr) -> AccessPath:
        match node:
            case ast.Name(name) if numbered := _ARGUMENT.fullmatch(name):
                return argument(int(numbered[1]))
            case ast.Name(name) if name in _ATOMS:
                return AccessPath(Root[name.upper()])
            case ast.Attribute(ast.Name("hidden" | "state" as root), name):
                return AccessPath(Root[root.upper()], name=name)
            case ast.BinOp(pointer, ast.Add(), ast.Constant(int(words))) if words < _MOST_FACTOR:
                return self._value(pointer).then(Move.OFFSET, WORD._replace(factor=words))
        operator, (operand, *others) = self._operation(node, _VALUES | _CALLS)
        if operator in _CALLS:
            assert isinstance(node, ast.Call)
            self.effects += self._statement(node)
            return AccessPath(Root.CALLBACK, sum(isinstance(effect, Callback) for effect in self.effects) - 1)
        first = self._value(operand)
        if operator not in ("onward", "symbol"):
            return first.then(Move[operator.upper()], self._size(operator, others))
        if first != argument(first.position):
            raise InputError(f"{self._place}: the operand of `{operator}` is no argument. Give one, such as `arg1`.")
        return AccessPath(Root[operator.upper()], first.position)

    def _operation(self, node: ast.expr, operators: dict[str, tuple[int, int]]) -> tuple[str, list[ast.expr]]:
        """The name of one of the operators, and its operands."""
        match node:
            case ast.Call(ast.Name(name), operands, []) if name in operators:
                fewest, most = operators[name]
                if not fewest <= len(operands) <= most:
                    wanted = fewest if fewest == most else f"{fewest} to {most}"
                    raise InputError(f"{self._place}: `{name}` has {len(operands)} operands. Give {wanted}.")
                return name, operands
        roots = [] if operators is _STATEMENTS else ["arg0", "arg1", "hidden.NAME", "state.NAME", *_ATOMS]
        known = ", ".join([*roots, *operators])
        raise InputError(f"{self._place}: `{ast.unparse(node)}` is unknown. Use one of {known}.")

    def _size(self, operator: str, optional: list[ast.expr]) -> Size | None:
        if not optional:
            return None
        size = Size()
        for factor in ast.unparse(optional[0]).split(" * "):
            if numbered := _ARGUMENT.fullmatch(factor):
                size = size._replace(positions=(*size.positions, int(numbered[1])))
            elif factor == "word":
                size = size._replace(is_in_words=True)
            elif factor.isdecimal() and 0 < size.factor * int(factor) < _MOST_FACTOR:
                size = size._replace(factor=size.factor * int(factor))
            else:
                raise InputError(
                    f"{self._place}: the size in `{operator}` is no argument, positive number below {_MOST_FACTOR} "
                    "or `word`. Give one, such as `arg2`, or a product of them."
                )
        return size
