"""Published crates that rustc accepts, and their facts."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs.rustc import FACT_VARIABLES, fact_flags
from benchmarks.workspace import cached, run_tool


@dataclass(frozen=True)
class Crate:
    name: str
    version: str
    features: tuple[str, ...] = ()


CRATES = (
    Crate("syn", "1.0.107", ("full", "visit", "visit-mut", "fold", "extra-traits")),
    Crate("clap", "2.34.0"),
    Crate("regex-syntax", "0.6.27"),
    Crate("tokio", "1.24.2", ("rt", "sync", "time", "fs")),
)


def crate_facts(crate: Crate) -> Path:
    """The crate's facts folder. Its source is kept in `crates/`, to look a finding up in."""
    cached(f"crates/{crate.name}", lambda folder: copy_source(crate, folder))
    return cached(f"facts/{crate.name}", lambda folder: _dump_facts(crate, folder))


def _cargo(crate: Crate, *arguments: str) -> str:
    """Runs Cargo in a new package that depends on `crate`: a warm build would dump nothing."""
    with TemporaryDirectory() as scratch:
        package = Path(scratch)
        (package / "lib.rs").touch()
        (package / "Cargo.toml").write_text(
            '[package]\nname = "dependent"\nversion = "0.0.0"\nedition = "2021"\n[lib]\npath = "lib.rs"\n[workspace]\n'
            f'[dependencies]\n{crate.name} = {{ version = "={crate.version}", features = {list(crate.features)} }}\n'
        )
        variables = FACT_VARIABLES | {"CARGO_TARGET_DIR": str(package / "target")}
        return run_tool("cargo", *arguments, folder=package, variables=variables)


def copy_source(crate: Crate, folder: Path) -> None:
    """Through `cargo info`, since a crate that has only binaries cannot be a dependency."""
    with TemporaryDirectory() as scratch:
        run_tool("cargo", "info", f"{crate.name}@{crate.version}", folder=Path(scratch))
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    shutil.copytree(next(home.glob(f"registry/src/*/{crate.name}-{crate.version}")), folder, dirs_exist_ok=True)


def _dump_facts(crate: Crate, folder: Path) -> None:
    package = f"--package={crate.name}@{crate.version}"
    _cargo(crate, "rustc", package, "--lib", "--profile=check", "--", *fact_flags(folder))
