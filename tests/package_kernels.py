import importlib
import pkgutil

import headrace as hr

# These read text or append in order, and are only ever launched on `cpu`.
CPU_ONLY_MODULES = ("headrace.rust.", "headrace.ops.relations", "headrace.graphs.order", "headrace.graphs.chains")


def package_kernels():
    """Every kernel that a module of the package defines, by dotted name."""
    names = [
        each.name for each in pkgutil.walk_packages(hr.__path__, "headrace.") if not each.name.endswith("__main__")
    ]
    return {
        f"{module}.{name}": value
        for module in names
        for name, value in vars(importlib.import_module(module)).items()
        if isinstance(value, hr.Kernel)
    }


def portable_kernels():
    return {name: kernel for name, kernel in package_kernels().items() if not name.startswith(CPU_ONLY_MODULES)}
