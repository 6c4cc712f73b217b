"""A decorated Python function: its syntax, its signature, and what its free names mean."""

import ast
import builtins
import contextlib
import copy
import inspect
import io
import itertools
import linecache
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import FrameType, FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

from headrace.errors import Diagnostic, InputError, KernelError
from headrace.ir.codes import Code
from headrace.ir.types import Location, Scalar
from headrace.lang.types import ELEMENT, SourceType, StructType, annotation_scope, resolve, scalar_of, source_type

P = ParamSpec("P")
R = TypeVar("R")

MISSING = object()
_recovered = itertools.count(1)


def refuse(code: Code, location: Location, message: str, fix: str) -> KernelError:
    return KernelError([code.at(location, message, fix)])


@dataclass(frozen=True)
class Signature:
    parameters: dict[str, SourceType]
    results: tuple[Scalar, ...]
    errors: tuple[Diagnostic, ...]
    """The parameters and results that these refuse are left out."""


class SourceFunction:
    """Nothing is parsed until a kernel is first used, so importing a module of kernels costs nothing."""

    def __init__(self, function: Callable[..., Any], frame: FrameType) -> None:
        if not inspect.isfunction(function):
            raise InputError(f"{function!r} is not a Python function. Put the decorator directly above a `def`.")
        self._function = function
        self._annotation_scope = annotation_scope(function, frame)
        self._code = function.__code__
        self.name = function.__name__
        self.has_closure = function.__closure__ is not None
        self.location = Location(self._code.co_filename, self._code.co_firstlineno)
        self.local_names = frozenset(self._code.co_varnames + self._code.co_cellvars)
        self.parameter_names = self._code.co_varnames[: self._code.co_argcount + self._code.co_kwonlyargcount]
        # Read now, and afresh: the file may have changed before this import, and may change again before first use.
        linecache.checkcache(self.location.file)
        is_shared_name = self.location.file in ("<string>", "<stdin>")
        self._file_lines = [] if is_shared_name else linecache.getlines(self.location.file, function.__globals__)
        if not self._file_lines:
            self._recover(function, frame)
        self.element: Scalar | None = None
        """The type that a generic function is specialised to."""
        self._owner: StructType | None = None
        """For a method, the type of `self`."""
        self._specializations: dict[object, SourceFunction] = {}

    def _recover(self, function: FunctionType, frame: FrameType) -> None:
        from headrace.lang.recovery import recover_source

        if text := recover_source(function, frame):
            # Errors quote their lines by the file's name, so this text needs a name of its own.
            file = f"<{self.location.file.strip('<>')} {next(_recovered)}>"
            self.location, self._file_lines = self.location._replace(file=file), io.StringIO(text, None).readlines()
            linecache.cache[file] = len(text), None, self._file_lines, file

    def specialized(self, element: Scalar, name: str | None = None) -> "SourceFunction":
        return self._twin((element, name or self.name), element=element, name=name or self.name)

    def as_method_of(self, owner: StructType) -> "SourceFunction":
        return self._twin((owner.cls, repr(owner.fields)), _owner=owner)

    def _twin(self, key: object, **changes: object) -> "SourceFunction":
        if key not in self._specializations:
            twin = copy.copy(self)
            vars(twin).update(changes)
            vars(twin).pop("signature", None)
            self._specializations.setdefault(key, twin)
        return self._specializations[key]

    @cached_property
    def generic_parameters(self) -> list[str]:
        """The scalar parameters whose arguments decide what a call is specialised to."""
        return [name for name, each in self._function.__annotations__.items() if each is ELEMENT and name != "return"]

    def locate(self, node: ast.expr | ast.stmt | ast.arg) -> Location:
        # The parsed text starts one line above the function.
        return Location(self.location.file, self.location.line + node.lineno - 2)

    @cached_property
    def syntax(self) -> ast.FunctionDef:
        lines = self._file_lines[self.location.line - 1 :]
        if not lines or self._code.co_name == "<lambda>":
            fix = "define it with `def`, in a file or a notebook cell; for `exec`, keep the text in a variable."
            raise refuse(Code.UNSUPPORTED_PYTHON, self.location, f"cannot read the source of `{self.name}`", fix)
        try:
            definition = self._parse(lines)
        except (RecursionError, MemoryError):
            message = f"`{self.name}` is too deep for Python's parser"
            raise refuse(Code.EXPRESSION_SIZE, self.location, message, "assign parts to local variables.") from None
        if not isinstance(definition, ast.FunctionDef) or definition.name != self._code.co_name:
            fix = "use a plain `def`; if the file has changed since it was imported, import it again."
            raise refuse(Code.UNSUPPORTED_PYTHON, self.location, f"`{self.name}` is not defined here by `def`", fix)
        return definition

    def _parse(self, lines: list[str]) -> ast.stmt | None:
        """The statement that `lines` start with. Indentation finds its end much faster than tokenizing does."""
        indent = len(lines[0]) - len(lines[0].lstrip())
        last_with_code = max(line or 0 for _, _, line in self._code.co_lines()) - self.location.line
        for end in range(max(last_with_code, 0) + 1, len(lines) + 1):
            following = lines[end].lstrip() if end < len(lines) else None
            if following is None or (following[:1] not in "#" and len(lines[end]) - len(following) <= indent):
                # The line may yet be inside brackets or a string.
                with contextlib.suppress(SyntaxError, IndexError):
                    tree = ast.parse(("if True:\n" if indent else "\n") + "".join(lines[:end])).body[0]
                    return tree.body[0] if isinstance(tree, ast.If) else tree
        return None

    def lookup(self, name: str) -> object:
        """The value of a free name, or `MISSING`."""
        if name in self._code.co_freevars and self._function.__closure__:
            try:
                return resolve(
                    self._function.__closure__[self._code.co_freevars.index(name)].cell_contents, self.element
                )
            except ValueError:
                return MISSING
        return resolve(self._function.__globals__.get(name, getattr(builtins, name, MISSING)), self.element)

    def static(self, node: ast.expr) -> object:
        """The Python value of a literal, or of a name from outside the function; otherwise `MISSING`."""
        if isinstance(node, ast.Name):
            return MISSING if node.id in self.local_names else self.lookup(node.id)
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Attribute) and (owner := self.static(node.value)) is not MISSING:
            return getattr(owner, node.attr, MISSING)
        return MISSING

    def evaluate(self, annotation: object) -> object:
        """An annotation's value, whether or not it was postponed, or quoted as well."""
        for _ in range(2):
            if isinstance(annotation, str):
                scope = self._annotation_scope | {name: self.lookup(name) for name in self._code.co_freevars}
                annotation = eval(annotation, self._function.__globals__, scope)
        return resolve(annotation, self.element)

    def type_of(self, annotation: object, location: Location, what: str, fix: str) -> SourceType:
        try:
            if kind := source_type(self.evaluate(annotation), self.element):
                return kind
            cause = ""
        except Exception as error:
            cause = f": {error}"
        raise refuse(Code.BAD_DECLARATION, location, f"{what} has no kernel type{cause}", fix)

    @cached_property
    def signature(self) -> Signature:
        syntax, annotations = self.syntax, self._function.__annotations__
        arguments, errors = syntax.args, []
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.defaults:
            message = "default, keyword-only and variadic parameters are not supported"
            errors.append(Code.UNSUPPORTED_PYTHON.at(self.locate(syntax), message, "use plain parameters."))
        parameters: dict[str, SourceType] = {}
        fix = "annotate an array as `hr.In[hr.f32]` or `hr.Out[hr.f32]`, and a number as `hr.u32`, `hr.f32` and so on."
        for argument in arguments.posonlyargs + arguments.args:
            name = argument.arg
            if self._owner and name == "self":
                parameters[name] = self._owner
                continue
            try:
                parameters[name] = self.type_of(annotations.get(name), self.locate(argument), f"`{name}`", fix)
            except KernelError as error:
                errors += error.errors
        results = self._results(annotations.get("return"))
        if results is None:
            fix = "annotate it as `None`, a scalar such as `hr.u32`, or a `tuple[...]` of scalars."
            errors.append(Code.BAD_DECLARATION.at(self.locate(syntax), "the result has no kernel type", fix))
        return Signature(parameters, results or (), tuple(errors))

    def _results(self, annotation: object) -> tuple[Scalar, ...] | None:
        try:
            returned = self.evaluate(annotation)
        except Exception:
            return None
        if returned is None:
            return ()
        listed = typing.get_args(returned) if typing.get_origin(returned) is tuple else [returned]
        results = tuple(kind for each in listed if (kind := scalar_of(resolve(each, self.element))))
        return results if len(results) == len(listed) else None


class Func(Generic[P, R]):
    """A function that kernels can call."""

    def __init__(self, source: SourceFunction) -> None:
        self.source = source

    def source_for(self, kind: Scalar | None) -> SourceFunction | None:
        """The function for generic arguments of that type, if it has one."""
        return self.source.specialized(kind) if kind else self.source

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        raise InputError(f"`{self.source.name}` runs only inside a kernel. Call it from an `@hr.kernel`.")
