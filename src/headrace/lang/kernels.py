"""Kernels, and the decorators that make them."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, ParamSpec, TypeVar, cast, overload

import numpy as np

from headrace.backends.device import Array
from headrace.backends.selection import DeviceLike, device_for
from headrace.errors import InputError
from headrace.ir.validation import ValidatedProgram
from headrace.lang.arguments import Binder
from headrace.lang.grids import Threads, count_threads, extents_of_arrays
from headrace.lang.logs import Log
from headrace.lang.outlines import recall
from headrace.lang.source import Func, SourceFunction

if TYPE_CHECKING:
    from headrace.ir.nodes import Program

P = ParamSpec("P")
R = TypeVar("R")
Function = TypeVar("Function", bound=Callable[..., object])

_linker: "Callable[[Program], Program] | None" = None


def set_linker(link: "Callable[[Program], Program]") -> None:
    """Names what adds to a hand-built program the functions that it calls and does not define."""
    global _linker
    _linker = link


class Kernel:
    """A program that can be launched on any device. Calls to registered scalar ops, by their ids, are linked in."""

    def __init__(self, program: "Program") -> None:
        from headrace.ir.nodes import Program

        if not isinstance(program, Program):
            raise InputError(f"`Kernel` takes an `ir.Program`, not {program!r}. For a function, use `@hr.kernel`.")
        self._validated = ValidatedProgram(_linker(program) if _linker else program)

    @property
    def program(self) -> "Program":
        return self._validated.program

    @cached_property
    def _binder(self) -> Binder:
        return Binder(self._validated.signature)

    def launch(self, /, *arguments: object, threads: Threads, device: DeviceLike = None, **keywords: object) -> None:
        """Runs `threads` invocations, or a grid of them. NumPy arguments are copied in and out, except on `cpu`."""
        launch(self, arguments, keywords, threads, device)

    def checking_bounds(self) -> "Kernel":
        """A slower twin, for which an access out of bounds raises `KernelError` on any device."""
        return self._checking

    @cached_property
    def _checking(self) -> "Kernel":
        twin = Kernel.__new__(Kernel)
        twin._validated = ValidatedProgram(self.program, checks_bounds=True)
        return twin

    def source(self, language: str = "ir") -> str:
        """The kernel as `ir`, `llvm`, `cuda` or `wgsl` text."""
        match language:
            case "ir":
                from headrace.ir.printer import format_program

                return format_program(self.program)
            case "llvm":
                from headrace.backends.cpu.module import render
            case "cuda":
                from headrace.backends.cuda.source import render
            case "wgsl":
                from headrace.backends.webgpu.source import render
            case _:
                raise InputError(f"There is no kernel source in {language!r}. Ask for ir, llvm, cuda or wgsl.")
        return render(self._validated)


class PythonKernel(Kernel):
    """Lowered and validated at its first use."""

    def __init__(self, source: SourceFunction, workgroup_size: int | tuple[int, ...]) -> None:
        self._source = source
        self._workgroup_size = workgroup_size

    @cached_property
    def _validated(self) -> ValidatedProgram:  # type: ignore[override]
        return recall(self._source, self._build)

    def _build(self) -> ValidatedProgram:
        # The front end and the IR are slow to import, and a warm start needs neither.
        from headrace.lang.lowering import lower

        return ValidatedProgram(lower(self._source, self._workgroup_size))

    def __call__(self, *arguments: object, **keywords: object) -> None:
        raise InputError(f"A kernel is launched, not called. Use `{self._source.name}.launch(..., threads=count)`.")

    def __repr__(self) -> str:
        return f"<kernel {self._source.name}>"


def launch(
    kernel: Kernel,
    arguments: Sequence[object],
    keywords: Mapping[str, object],
    threads: Threads,
    device: DeviceLike,
    *,
    in_place: bool = False,
) -> None:
    """With `in_place`, an Out may be the very same array as an In, which is safe only for elementwise kernels."""
    program = kernel._validated
    checked = kernel._binder.bind(arguments, keywords, in_place=in_place)
    count, extents = count_threads(program, threads)
    added = extents_of_arrays(program, checked) + extents if program.additions else []
    target = device_for(device, checked)
    if not count:
        return
    staged = [target.array(each, copy=False) if isinstance(each, np.ndarray) else each for each in checked]
    log = Log(target, program.additions, threads) if program.additions and program.additions.reports else None
    target.launch(program, [*staged, *([log.array] if log else []), *added], count)
    for position in kernel._binder.outputs:
        given, resident = checked[position], staged[position]
        if isinstance(given, np.ndarray) and isinstance(resident, Array) and resident.storage is not given:
            values = given if given.flags.c_contiguous else np.empty(given.shape, given.dtype)
            target.read(resident, values)
            if values is not given:
                given[...] = values
    if log:
        log.report()


def bind(kernel: Kernel, *arguments: object) -> Callable[[int], None]:
    """Checks resident arguments once, for many launches. The result takes the number of threads."""
    program, checked = kernel._validated, kernel._binder.bind(arguments, {}, in_place=False)
    resident = [each for each in checked if not isinstance(each, np.ndarray)]
    assert len(resident) == len(checked)
    assert not program.additions
    return partial(device_for(None, resident).launch, program, resident)


@overload
def kernel(function: Callable[..., None], /) -> Kernel: ...
@overload
def kernel(*, workgroup_size: int | tuple[int, ...] = 64) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(
    function: Callable[..., None] | None = None, /, *, workgroup_size: int | tuple[int, ...] = 64
) -> Kernel | Callable[[Callable[..., None]], Kernel]:
    """Makes a kernel of an annotated function. Its constants are read, and its errors raised, at its first use."""
    frame = sys._getframe(1)
    extents = workgroup_size if isinstance(workgroup_size, tuple) else (workgroup_size,)
    if not extents or not all(isinstance(each, int) for each in extents):
        raise InputError(f"`workgroup_size` is {workgroup_size!r}. Give a whole number, or a tuple of them.")

    def decorate(function: Callable[..., None]) -> Kernel:
        return PythonKernel(SourceFunction(function, frame), workgroup_size)

    return decorate if function is None else decorate(function)


def func(function: Callable[P, R], /) -> Func[P, R]:
    """Makes a function that kernels can call. It may take buffers and structs, and return a tuple."""
    return Func(SourceFunction(function, sys._getframe(1)))


def method(function: Function, /) -> Function:
    """Like `func`, in a struct or container: a kernel calls it as `table.name(...)`, and `self` needs no annotation."""
    return cast(Function, Func(SourceFunction(function, sys._getframe(1))))
