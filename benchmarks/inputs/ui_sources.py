"""rustc's UI tests of the borrow checker, from Debian's packages of the Rust source."""

import re
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs.rustc import rustc_version
from benchmarks.workspace import BenchmarkError, cached, run_tool

_PACKAGES = ("rust-src", "rust-web-src")
_TEST_PATH = re.compile(r"\./usr/src/[^/]+/(?:tests|src/test)/ui/((?:borrowck|nll)(?:/\w[\w.-]*)+)")


def ui_sources() -> Path:
    """A folder with `borrowck/`, `nll/` and a file `package` that says where they came from."""
    return cached("ui/source", _download)


def _download(folder: Path) -> None:
    # Some builds of these packages leave the tests out, and only the archive itself tells.
    for package in _packages_nearest_first():
        with TemporaryDirectory() as scratch:
            run_tool("apt-get", "download", package, folder=Path(scratch))
            _extract_tests(next(Path(scratch).glob("*.deb")), folder)
        if any(folder.iterdir()):
            (folder / "package").write_text(package)
            return
    raise BenchmarkError(f"no version of {' or '.join(_PACKAGES)} that apt knows has the UI tests; try apt-get update")


def _packages_nearest_first() -> list[str]:
    local_minor = int(rustc_version().split(".")[1])
    offers = re.findall(r"(\S+) \| +(1\.(\d+)\S+) \|.* Packages", run_tool("apt-cache", "madison", *_PACKAGES))
    distances = {f"{name}={version}": abs(int(minor) - local_minor) for name, version, minor in offers}
    return sorted(distances, key=distances.__getitem__)


def _extract_tests(package: Path, folder: Path) -> None:
    contents = package.with_suffix(".tar")
    run_tool("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" > "$1"', package, contents)
    with tarfile.open(contents) as archive:
        for member in archive:
            if (path := _TEST_PATH.fullmatch(member.name)) and (source := archive.extractfile(member)):
                target = folder / path[1]
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(source.read())
