"""Lets a package offer its public names without importing them, so that a command loads only what it runs."""

import os
import sys
from collections.abc import Callable
from types import ModuleType


def export_lazily(package_name: str, load: Callable[[], ModuleType]) -> None:
    """At the first use of one, the package gets `__all__` and its names from the module that `load` imports."""
    package = sys.modules[package_name]

    def get(name: str) -> object:
        # `from package import module` asks here before it imports the module.
        path = os.path.join(package.__path__[0], name)
        if name == "__all__" or not (name.startswith("_") or os.path.isdir(path) or os.path.exists(f"{path}.py")):
            public = load()
            vars(package).update({each: getattr(public, each) for each in (*public.__all__, "__all__")})
        if name not in vars(package):
            raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
        return vars(package)[name]

    vars(package).update(__getattr__=get, __dir__=lambda: sorted({*package.__all__, *vars(package)}))
