"""Compiles LLVM modules for this CPU, through the cache, and loads them."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from headrace.backends.cache import cached, generator_digest
from headrace.backends.cpu import abi
from headrace.backends.forking import fork_safe_lock
from headrace.ir.validation import ValidatedProgram

# Large kernels are optimized less: at level 3 LLVM's jump threading is cubic in the number of consecutive bounds
# checks, and at any level its loop passes are cubic in the nesting.
_MOST_LINES_AT_LEVEL = {3: 6_000, 1: 80_000}
_LONGEST_OPTIMIZED_FUNCTION = 20_000
_MOST_OPTIMIZED_LOOPS = 160
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32)

_loading = fork_safe_lock()


class NativeKernel(NamedTuple):
    program: ValidatedProgram
    entry: Callable[[int, int, int, bool], int]
    """See `abi`."""
    scratch_bytes: int
    unit: int
    """A chunk of invocations must start at a multiple of this."""


class Loader:
    """Loaded code stays for the life of the process."""

    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        for name in abi.PYTHON_FUNCTIONS:
            llvm.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(0))

    def load(self, program: ValidatedProgram) -> NativeKernel:
        engine, symbol = self._engine, abi.symbol(program.digest)
        target = (llvmlite.__version__, str(llvm.llvm_version_info), *_host())
        key = (
            program.digest,
            generator_digest("backends/cpu", "backends/cpu/gangs", "ir", "ir/lowering", "ir/passes"),
            *target,
        )
        with _loading:
            # Another thread may have loaded it meanwhile.
            if not engine.get_function_address(symbol):
                engine.add_object_file(llvm.ObjectFileRef.from_data(cached(key, lambda: _compile(program))))
                engine.finalize_object()
            addresses = (engine.get_global_value_address(f"{symbol}_{name}") for name in ("scratch_bytes", "unit"))
            sizes = (ctypes.c_uint64.from_address(address).value for address in addresses)
            return NativeKernel(program, _ENTRY(engine.get_function_address(symbol)), *sizes)


@functools.cache
def _host() -> tuple[str, str, str]:
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine(level: int) -> Any:
    triple, cpu, features = _host()
    return llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, features=features, opt=level, jit=True)


def _level(text: str) -> int:
    """The highest optimization level that ends in seconds."""
    functions, lines = text.split("\ndefine "), text.count("\n")
    loops = max(each.count("\nfor.") + each.count("\nloop.") for each in functions)
    longest = max(each.count("\n") for each in functions)
    if loops > _MOST_OPTIMIZED_LOOPS or longest > _LONGEST_OPTIMIZED_FUNCTION:
        return 0
    return next((level for level, most in _MOST_LINES_AT_LEVEL.items() if lines <= most), 0)


def optimize(text: str) -> tuple[Any, Any]:
    """The optimized LLVM module, and the target machine to emit it with."""
    level = _level(text)
    machine = _machine(level)
    parsed = llvm.parse_assembly(text)
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    if level:
        options = llvm.create_pipeline_tuning_options(speed_level=level)
        options.loop_vectorization = options.slp_vectorization = True
        # In a large kernel, unrolling doubles the time to compile and gains next to nothing.
        options.loop_unrolling = options.loop_interleaving = level == 3
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(parsed, passes)
    return parsed, machine


def _compile(program: ValidatedProgram) -> bytes:
    # A run that finds all its kernels in the cache never needs the code generator.
    from headrace.backends.cpu.module import render

    optimized, machine = optimize(render(program))
    return bytes(machine.emit_object(optimized))
