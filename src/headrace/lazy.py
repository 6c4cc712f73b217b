"""Lets a package offer its public names without importing them, so that a command loads only what it runs."""

import os
import sys
from collections.abc import Callable
from types import ModuleType


def export_lazily(package_name: str, load: Callable[[], ModuleType]) -> None:
    """At the first use of one, the package gets the names of the module that `load` imports, and an `__all__`."""
    package = sys.modules[package_name]

    def get(name: str) -> object:
        # `from package import module` asks here before it imports the module.
        path = os.path.join(package.__path__[0], name)
        if name == "__all__" or not (name.startswith("_") or os.path.isdir(path) or os.path.exists(f"{path}.py")):
            public = {each: value for each, value in vars(load()).items() if not each.startswith("_")}
            vars(package).update(public, __all__=sorted(public))
        if name not in vars(package):
            raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
        return vars(package)[name]

    vars(package).update(__getattr__=get, __dir__=lambda: sorted({*package.__all__, *vars(package)}))
