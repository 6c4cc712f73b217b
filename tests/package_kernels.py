import gc
import importlib
import pkgutil
from pathlib import Path

import headrace as hr
from headrace.lang.kernels import PythonKernel

# These read text or append in order, and are only ever launched on `cpu`.
CPU_ONLY_MODULES = (
    "headrace.rust.",
    "headrace.analysis.paths.witnesses",
    "headrace.llvm.bitcode.",
    "headrace.memory.dependence.carriers.reach",
    "headrace.ops.cheapest",
    "headrace.ops.relations",
    "headrace.relations.engine.results",
    "headrace.relations.fact_text.",
    "headrace.graphs.order",
    "headrace.graphs.chains",
    "headrace.analysis.pointers.resolution",
    "headrace.analysis.pointers.narrow_rounds",
    "headrace.analysis.paths.narrow_rounds",
    "headrace.analysis.pointers.sets",
    "headrace.analysis.pointers.condensation",
    "headrace.analysis.pointers.worklist",
)


def package_kernels():
    """Every kernel that importing the package defines, those of factories and for each type included, by name."""
    for each in pkgutil.walk_packages(hr.__path__, "headrace."):
        if not each.name.endswith("__main__"):
            importlib.import_module(each.name)
    found = {}
    own = [each for each in gc.get_objects() if type(each) is PythonKernel and is_own(each._source)]
    for kernel in sorted(own, key=lambda each: (each._source.location, each.source("ir"))):
        source = kernel._source
        name = f"{source._function.__module__}.{source.name}" + (f"[{source.element}]" if source.element else "")
        while name in found:
            name += "'"
        found[name] = kernel
    return found


def is_own(source):
    return Path(source.location.file).is_relative_to(hr.__path__[0])


def portable_kernels():
    """An op's kernel for `u64` values is the one thing that may need `u64`."""
    return {
        name: kernel
        for name, kernel in package_kernels().items()
        if not name.startswith(CPU_ONLY_MODULES) and "[u64]" not in name
    }


def inlinable_kernels():
    """Kernels that resolve accesses run only on `cpu`, which keeps their functions. Inlined, each takes gigabytes."""
    large = ".pointers.resolution.", ".pointers.narrow_rounds."
    return {name: kernel for name, kernel in package_kernels().items() if not any(each in name for each in large)}
