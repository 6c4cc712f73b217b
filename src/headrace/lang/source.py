"""A decorated Python function: its syntax, its signature, and what its free names mean."""

import ast
import builtins
import inspect
import linecache
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar

from headrace.errors import InputError, KernelError
from headrace.ir.codes import Code
from headrace.ir.nodes import Location
from headrace.ir.types import Scalar
from headrace.lang.types import SourceType, scalar_of, source_type

P = ParamSpec("P")
R = TypeVar("R")

MISSING = object()


def refuse(code: Code, location: Location, message: str, fix: str) -> KernelError:
    return KernelError([code.at(location, message, fix)])


@dataclass(frozen=True)
class Signature:
    parameters: dict[str, SourceType]
    results: tuple[Scalar, ...]


class SourceFunction:
    """Nothing is parsed until a kernel is first used, so importing a module of kernels costs nothing."""

    def __init__(self, function: Callable[..., Any], annotation_scope: dict[str, object]) -> None:
        if not inspect.isfunction(function):
            raise InputError(f"{function!r} is not a Python function. Put the decorator directly above a `def`.")
        self._function = function
        self._annotation_scope = annotation_scope
        self._code = function.__code__
        self.name = function.__name__
        self.location = Location(self._code.co_filename, self._code.co_firstlineno)
        self.local_names = frozenset(self._code.co_varnames + self._code.co_cellvars)

    def locate(self, node: ast.expr | ast.stmt | ast.arg) -> Location:
        # The parsed text starts one line above the function.
        return Location(self.location.file, self.location.line + node.lineno - 2)

    @cached_property
    def syntax(self) -> ast.FunctionDef:
        lines = linecache.getlines(self.location.file, self._function.__globals__)[self.location.line - 1 :]
        if not lines or self._code.co_name == "<lambda>":
            fix = "define it with `def`, in a file or a notebook cell."
            raise refuse(Code.UNSUPPORTED_PYTHON, self.location, f"cannot read the source of `{self.name}`", fix)
        is_indented = lines[0][:1].isspace()
        try:
            tree = ast.parse(("if True:\n" if is_indented else "\n") + "".join(inspect.getblock(lines))).body[0]
        except (RecursionError, MemoryError):
            message = f"`{self.name}` is too deep for Python's parser"
            raise refuse(Code.EXPRESSION_SIZE, self.location, message, "assign parts to local variables.") from None
        except SyntaxError:
            tree = ast.Pass()
        definition = tree.body[0] if isinstance(tree, ast.If) else tree
        if not isinstance(definition, ast.FunctionDef) or definition.name != self._code.co_name:
            fix = "use a plain `def`; if the file has changed since it was imported, import it again."
            raise refuse(Code.UNSUPPORTED_PYTHON, self.location, f"`{self.name}` is not defined here by `def`", fix)
        return definition

    def lookup(self, name: str) -> object:
        """The value of a free name, or `MISSING`."""
        if name in self._code.co_freevars and self._function.__closure__:
            try:
                return self._function.__closure__[self._code.co_freevars.index(name)].cell_contents
            except ValueError:
                return MISSING
        return self._function.__globals__.get(name, getattr(builtins, name, MISSING))

    def evaluate(self, annotation: object, location: Location) -> object:
        """An annotation's value, whether or not it was postponed."""
        if not isinstance(annotation, str):
            return annotation
        scope = {name: self.lookup(name) for name in self._code.co_freevars} | self._annotation_scope
        try:
            return eval(annotation, self._function.__globals__, scope)
        except Exception as error:
            message = f"cannot evaluate the annotation `{annotation}`: {error}"
            raise refuse(Code.BAD_DECLARATION, location, message, "name a type that is in scope.") from None

    @cached_property
    def signature(self) -> Signature:
        syntax, annotations = self.syntax, self._function.__annotations__
        arguments, errors = syntax.args, []
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.defaults:
            message = "default, keyword-only and variadic parameters are not supported"
            errors.append(Code.UNSUPPORTED_PYTHON.at(self.locate(syntax), message, "use plain parameters."))
        parameters = {}
        for argument in arguments.posonlyargs + arguments.args:
            location = self.locate(argument)
            try:
                kind = source_type(self.evaluate(annotations.get(argument.arg), location))
            except NameError:
                kind = None
            if kind:
                parameters[argument.arg] = kind
            else:
                fix = "annotate it as `hr.In[T]`, `hr.Out[T]`, a scalar such as `hr.u32`, or an `@hr.struct` of those."
                errors.append(Code.BAD_DECLARATION.at(location, f"`{argument.arg}` has no kernel type", fix))
        returned = self.evaluate(annotations.get("return"), self.locate(syntax))
        listed = (
            typing.get_args(returned) if typing.get_origin(returned) is tuple else [returned] * (returned is not None)
        )
        results = tuple(kind for each in listed if (kind := scalar_of(each)))
        if len(results) != len(listed):
            fix = "annotate it as `None`, a scalar such as `hr.u32`, or a `tuple[...]` of scalars."
            errors.append(Code.BAD_DECLARATION.at(self.locate(syntax), "the result has no kernel type", fix))
        if errors:
            raise KernelError(errors)
        return Signature(parameters, results)


class Func(Generic[P, R]):
    """A function that kernels can call."""

    def __init__(self, source: SourceFunction) -> None:
        self.source = source

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        raise InputError(f"`{self.source.name}` runs only inside a kernel. Call it from an `@hr.kernel`.")
