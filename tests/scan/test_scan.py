import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from headrace.scan.cluster import _fault_of_worker
from headrace.scan.jobs import Job
from headrace.scan.running import Settings, run_job
from tests.c.projects import script
from tests.tools import require_module, require_tool

CLEAN = "int main(void) { return 0; }\n"
FAULTY = '#include <stdlib.h>\nint main(void) { return system(getenv("X")); }\n'
COMMAND = [sys.executable, "-m", "headrace", "scan"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"clean.c": CLEAN, "faulty é.c": FAULTY, "broken.c": "int main( {"}.items():
        Path(name).write_text(text)


def scan(lines, *options):
    Path("list").write_bytes("".join(f"{line}\r\n" for line in lines).encode("utf-8-sig"))
    return subprocess.run([*COMMAND, "list", *options], capture_output=True, text=True)


def statuses(text):
    return sorted((each["project"], each["analysis"], each["status"]) for each in map(json.loads, text.splitlines()))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def stalled(name):
    """A project that compiles only once its pipe has been written to."""
    os.mkfifo(f"{name}.h")
    Path(f"{name}.c").write_text(f'#include "{name}.h"\n{CLEAN}')
    return f"{name}.c"


def opened_by_the_compiler(pipe):
    try:
        return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return None


def has_no_reader(pipe):
    try:
        os.write(pipe, b" ")
    except BrokenPipeError:
        return True
    except BlockingIOError:
        pass
    return False


def test_a_bad_project_does_not_stop_the_rest():
    require_tool("rustc")
    Path("lib.rs").write_text("pub fn f(mut x: u8) { let r = &x; x = 1; drop((r, x)); }")
    done = scan(["# all", "broken.c", "", "clean.c", "clean.c", "faulty é.c", "gone", "lib.rs"])
    assert done.returncode == 2
    assert statuses(done.stdout) == [
        ("broken.c", "taint", 2),
        ("clean.c", "taint", 0),
        ("faulty é.c", "taint", 1),
        ("gone", "taint", 2),
        ("lib.rs", "borrowck", 1),
    ]
    results = {each["project"]: each["result"] for each in map(json.loads, done.stdout.splitlines())}
    assert [each["file"] for each in results["faulty é.c"]["findings"]] == ["faulty é.c"]
    assert "broken.c" in results["broken.c"]["errors"][0]
    assert "1 clean, 2 with findings, 2 could not finish" in done.stderr


def test_a_project_gets_the_chosen_analyses_that_fit_it_and_its_own_options():
    Path("flag.c").write_text(f"#ifdef ON\n{FAULTY}#endif\n")
    done = scan(
        ["flag.c\t-- '-DON=a b'"], *("--analysis", "borrowck", "--analysis", "taint", "--analysis", "callgraph")
    )
    assert (done.returncode, statuses(done.stdout)) == (1, [("flag.c", "callgraph", 0), ("flag.c", "taint", 1)])
    assert "--bogus" in scan(["clean.c\t--bogus"]).stdout


def test_a_project_that_hangs_is_given_up():
    done = scan([stalled("hangs")], "--timeout", "1")
    assert statuses(done.stdout) == [("hangs.c", "taint", 2)]
    assert "--timeout" in done.stdout


def test_a_project_that_is_given_up_leaves_no_scratch_files(monkeypatch):
    script("bin/rustc", "touch started; exec sleep 600")
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    Path("lib.rs").touch()
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("scratch"))
    monkeypatch.setenv("TMPDIR", tempfile.tempdir)
    once_started = SimpleNamespace(is_set=Path("started").exists)
    assert run_job(Job("lib.rs", "borrowck", ()), Settings("."), once_started).status == 2
    assert os.listdir("scratch") == []


def test_an_interrupted_scan_resumes_with_nothing_lost_or_doubled():
    projects = ["faulty é.c", stalled("slow"), "clean.c"]
    Path("list").write_text("\n".join(projects))
    with subprocess.Popen([*COMMAND, "list", "-o", "out", "-j", "1"]) as process:
        pipe = wait_until(lambda: opened_by_the_compiler("slow.h"))
        process.send_signal(signal.SIGINT)
    os.close(pipe)
    assert (process.returncode, statuses(Path("out").read_text())) == (130, [("faulty é.c", "taint", 1)])

    with Path("out").open("a") as file:
        file.write('{"schema": 1, "project": "cle')
    before = Path("out").read_text()
    assert "--resume" in scan(projects, "-o", "out").stderr
    assert Path("out").read_text() == before

    Path("slow.c").write_text(CLEAN)
    Path("faulty é.c").unlink()
    assert scan(projects, "-o", "out", "--resume").returncode == 1
    assert statuses(Path("out").read_text()) == [
        ("clean.c", "taint", 0),
        ("faulty é.c", "taint", 1),
        ("slow.c", "taint", 0),
    ]


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL])
def test_a_scan_that_dies_leaves_no_compiler_and_no_scratch_files(ending):
    Path("list").write_text(stalled("slow"))
    Path("scratch").mkdir()
    with subprocess.Popen([*COMMAND, "list"], env=os.environ | {"TMPDIR": os.path.abspath("scratch")}) as process:
        pipe = wait_until(lambda: opened_by_the_compiler("slow.h"))
        process.send_signal(ending)
    wait_until(lambda: has_no_reader(pipe) and not os.listdir("scratch"))
    os.close(pipe)


def test_a_second_scan_into_one_file_is_refused():
    Path("first").write_text(f"clean.c\n{stalled('slow')}")
    with subprocess.Popen([*COMMAND, "first", "-o", "out", "-j", "1"]) as process:
        pipe = wait_until(lambda: Path("out").exists() and Path("out").read_text() and opened_by_the_compiler("slow.h"))
        second = scan(["clean.c", "faulty é.c"], "-o", "out", "--resume")
        process.send_signal(signal.SIGINT)
    os.close(pipe)
    assert (second.returncode, statuses(Path("out").read_text())) == (2, [("clean.c", "taint", 0)])
    assert "Another scan" in second.stderr


def test_results_of_version_1_are_resumed():
    line = (
        '{"schema": 1, "project": "gone", "analysis": "taint", "options": [], "status": 1, "seconds": 1, "result": {}}'
    )
    Path("out").write_text(line)
    assert scan(["gone", "clean.c"], "-o", "out", "--resume").returncode == 1
    assert statuses(Path("out").read_text()) == [("clean.c", "taint", 0), ("gone", "taint", 1)]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["# nothing"], [], "names no project"),
        (["clean.c\t'open"], [], "list:1"),
        (["clean.c"], ["--resume"], "--output"),
        (["clean.c"], ["-j", "0"], "more than 0"),
        (["clean.c"], ["-o", "list"], "the list itself"),
        (["clean.c"], ["-o", "broken.c", "--resume"], "no result of a scan"),
        (["clean.c"], ["-o", "broken.c", "--device", "gpu"], "no device named"),
        (["clean.c"], ["-o", "broken.c", "--cluster", "tcp://127.0.0.1:port"], "Dask"),
        (["clean.c"], ["-o", "gone/out"], "gone/out: cannot be written"),
    ],
)
def test_mistakes_are_refused_and_lose_nothing(lines, options, message):
    done = scan(lines, *options)
    assert (done.returncode, done.stdout, Path("broken.c").read_text()) == (2, "", "int main( {")
    assert message in done.stderr


@pytest.fixture
def start():
    require_module("distributed")
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        started.append(subprocess.Popen([*command, "--scheduler-file", "cluster.json"]))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def address(start):
    start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
    return json.loads(wait_until(lambda: Path("cluster.json").exists() and Path("cluster.json").read_text()))["address"]


def test_an_interrupted_scan_frees_the_clusters_workers(start, address):
    start("worker", "--no-nanny", "--nthreads", "1")
    Path("list").write_text(stalled("slow"))
    with subprocess.Popen([*COMMAND, "list", "--cluster", address]) as process:
        pipe = wait_until(lambda: opened_by_the_compiler("slow.h"))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    wait_until(lambda: has_no_reader(pipe))
    os.close(pipe)
    assert statuses(scan(["clean.c"], "--cluster", address).stdout) == [("clean.c", "taint", 0)]


def test_a_cluster_is_checked_first_and_its_death_is_one_error(start):
    scheduler = start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
    address = json.loads(wait_until(lambda: Path("cluster.json").exists() and Path("cluster.json").read_text()))[
        "address"
    ]
    start("worker", "--no-nanny", "--nthreads", "1")
    done = scan([stalled("slow")], "--cluster", address, "--device", "gpu")
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot use --device gpu" in done.stderr
    with subprocess.Popen([*COMMAND, "list", "--cluster", address], stderr=subprocess.PIPE, text=True) as process:
        pipe = wait_until(lambda: opened_by_the_compiler("slow.h"))
        scheduler.kill()
        said = process.communicate()[1]
    os.close(pipe)
    assert process.returncode == 2
    assert said.count("\n") == 1
    assert "scheduler was lost" in said


def test_a_worker_must_see_the_projects():
    assert _fault_of_worker(["clean.c"], Settings(os.getcwd())) is None
    assert "does not see" in _fault_of_worker(["clean.c", "elsewhere.c"], Settings(os.getcwd()))


def test_a_cluster_that_loses_a_worker_midway_loses_and_doubles_no_result(start, address):
    doomed = start("worker", "--no-nanny", "--nthreads", "1")
    projects = ["clean.c", "faulty é.c", stalled("slow"), "broken.c"]
    Path("list").write_text("\n".join(projects))
    with subprocess.Popen([*COMMAND, "list", "-o", "out", "--cluster", address]) as process:
        pipe = wait_until(lambda: opened_by_the_compiler("slow.h"))
        doomed.kill()
        doomed.wait()
        Path("slow.c").write_text(FAULTY)
        os.close(pipe)
        start("worker", "--no-nanny", "--nthreads", "2")
    assert process.returncode == 2
    assert statuses(Path("out").read_text()) == [
        ("broken.c", "taint", 2),
        ("clean.c", "taint", 0),
        ("faulty é.c", "taint", 1),
        ("slow.c", "taint", 1),
    ]
