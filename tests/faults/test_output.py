import errno
import json
import os
import stat
import subprocess
from pathlib import Path

import pytest

from headrace.cli import streams
from tests.cli.running import run
from tests.faults.samples import COMMANDS, PROCESS, STATUS, environment, files_of_at_most, finish, start

pytestmark = pytest.mark.usefixtures("samples")
BORROWCK = [*COMMANDS["borrowck"], "--format=json"]


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("name", COMMANDS)
def test_closed_pipe_is_quiet_and_not_clean(name, closed_pipe):
    assert finish(start([*PROCESS, *COMMANDS[name], "--format=json"], stdout=closed_pipe)) == (2, None, "")


def test_help_into_a_closed_pipe_is_quiet(closed_pipe):
    assert finish(start([*PROCESS, "--help"], stdout=closed_pipe)) == (0, None, "")


def test_closed_stdout_does_not_hide_the_first_fault(closed_pipe):
    status, _, said = finish(start([*PROCESS, "borrowck", "absent", "--format=json"], stdout=closed_pipe))
    assert (status, said) == (2, "error: absent: cannot be read: No such file or directory\n")


def test_closed_stderr_changes_neither_result_nor_status(closed_pipe):
    for options in ({"stderr": closed_pipe}, {"preexec_fn": lambda: os.close(2)}):
        status, output, _ = finish(start([*PROCESS, "borrowck", "absent", "--format=json"], **options))
        assert (status, len(json.loads(output)["errors"])) == (2, 1)


def test_stdout_that_is_full_or_missing_is_named():
    unbuffered = environment(PYTHONUNBUFFERED="1")
    with Path("cut.txt").open("w") as file:
        for options in ({"stdout": file, "preexec_fn": files_of_at_most(4)}, {"preexec_fn": lambda: os.close(1)}):
            status, _, said = finish(start([*PROCESS, "--version"], env=unbuffered, **options))
            assert (status, said.count("\n")) == (2, 1)
            assert said.startswith("error: stdout: cannot be written")


def test_earlier_output_survives_a_full_disk():
    Path("out.json").write_text("earlier")
    # There is room for a report of the failure, but not for the result.
    status, _, said = finish(start([*PROCESS, *BORROWCK, "-o", "out.json"], preexec_fn=files_of_at_most(1000)))
    assert (status, Path("out.json").read_text()) == (2, "earlier")
    assert "out.json: cannot be written: File too large" in said
    assert sorted(os.listdir()) == ["admin.c", "facts", "out.json"]


@pytest.mark.parametrize("name", COMMANDS)
def test_interrupted_write_leaves_nothing(name, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    assert run(*COMMANDS[name]).exit_code == STATUS[name]
    monkeypatch.setattr(Path, "replace", interrupt)
    assert run(*COMMANDS[name], "-o", "out.json").exit_code == 130
    assert sorted(os.listdir()) == ["admin.c", "facts"]


def test_link_and_mode_of_the_output_are_kept():
    real = Path("r" * 255)
    Path("link").symlink_to(real)
    assert run(*BORROWCK, "-o", "link").exit_code == 1
    real.write_text("earlier")
    real.chmod(0o640)
    assert run(*BORROWCK, "-o", "link").exit_code == 1
    assert Path("link").is_symlink()
    assert json.loads(real.read_text())["findings"]
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_output_that_cannot_be_replaced_is_written_in_place(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(Path, "replace", refuse)
    streams.write_result("result", Path("mounted"))
    assert Path("mounted").read_text() == "result"
    assert sorted(os.listdir()) == ["admin.c", "facts", "mounted"]


def test_fifo_gets_the_result():
    os.mkfifo("fifo")
    reader = start(["cat", "fifo"])
    assert run(*BORROWCK, "-o", "fifo").exit_code == 1
    assert json.loads(finish(reader)[1])["findings"]
    assert Path("fifo").is_fifo()


def test_dev_stdout_is_the_callers_stream():
    command = [*PROCESS, *BORROWCK, "-o", "/dev/stdout"]
    assert json.loads(finish(start(command))[1])["findings"]
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run(command, stdout=log, env=environment(), check=False)
    assert Path("log").read_text().startswith("earlier\n{")
