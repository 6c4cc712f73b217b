import pytest

from tests.faults.samples import write_samples
from tests.tools import require_tool


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """A working directory with the inputs of `COMMANDS`."""
    folder = tmp_path.resolve() / "work"
    write_samples(folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))
    return folder
