"""Compiles LLVM modules for this CPU, through the cache, and loads them."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from headrace.backends.cache import cached, generator_digest
from headrace.backends.cpu import module
from headrace.ir.validation import ValidatedProgram

# Some of LLVM's passes are quadratic, and would take minutes on the largest valid programs.
_MOST_OPTIMIZED_LINES = 60_000
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint32)


@dataclass(frozen=True)
class NativeKernel:
    entry: Callable[[Any, Any, int], int]
    """See `module`. ctypes releases the GIL around it."""
    scratch_bytes: int


class Loader:
    """Loaded code stays for the life of the process."""

    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._cpu, self._features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._machine(0))
        self._kernels: dict[str, NativeKernel] = {}
        self._lock = threading.Lock()

    def load(self, program: ValidatedProgram) -> NativeKernel:
        with self._lock:
            if program.digest not in self._kernels:
                self._kernels[program.digest] = self._load(program)
            return self._kernels[program.digest]

    def _load(self, program: ValidatedProgram) -> NativeKernel:
        target = (
            llvmlite.__version__,
            str(llvm.llvm_version_info),
            llvm.get_process_triple(),
            self._cpu,
            self._features,
        )
        key = (program.digest, generator_digest("backends/cpu", "ir"), *target)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(cached(key, lambda: self._compile(program))))
        self._engine.finalize_object()
        symbol = module.symbol(program)
        scratch_bytes = ctypes.c_uint64.from_address(self._engine.get_global_value_address(f"{symbol}_scratch_bytes"))
        return NativeKernel(_ENTRY(self._engine.get_function_address(symbol)), scratch_bytes.value)

    def _machine(self, level: int) -> Any:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(cpu=self._cpu, features=self._features, opt=level, jit=True)

    def _compile(self, program: ValidatedProgram) -> bytes:
        text = module.render(program)
        level = 3 if text.count("\n") <= _MOST_OPTIMIZED_LINES else 0
        machine = self._machine(level)
        parsed = llvm.parse_assembly(text)
        parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
        parsed.verify()
        if level:
            options = llvm.create_pipeline_tuning_options(speed_level=level)
            options.loop_vectorization = options.slp_vectorization = True
            passes = llvm.create_pass_builder(machine, options)
            passes.getModulePassManager().run(parsed, passes)
        return bytes(machine.emit_object(parsed))
