"""What to compile, in the words of Cargo's and rustc's options."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields

from headrace.errors import InputError

MANIFEST = "Cargo.toml"


@dataclass(frozen=True)
class Selection:
    """Each field stands for the option of its name."""

    edition: str | None = None
    workspace: bool = False
    package: Sequence[str] = ()
    features: Sequence[str] = ()
    all_features: bool = False
    no_default_features: bool = False
    lib: bool = False
    bins: bool = False
    bin: Sequence[str] = ()
    tests: bool = False
    examples: bool = False
    all_targets: bool = False
    target: str | None = None

    def given(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name)]

    def flags(self) -> list[str]:
        flags = []
        for name in self.given():
            value = getattr(self, name)
            flags += [_flag(name)] if value is True else [f"{_flag(name)}={item}" for item in listed(value)]
        return flags

    def refuse(self, names: Collection[str], reason: str) -> None:
        """An option that had no effect would make the result seem to cover more than it does."""
        if idle := [_flag(name) for name in self.given() if name in names]:
            raise InputError(f"{reason}. Leave out {' and '.join(idle)}.")


def listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
