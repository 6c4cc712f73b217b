import os
import signal
import subprocess
import sys
import time
from collections import Counter
from random import Random

import pytest

from headrace.llvm.bitcode import read_unit
from headrace.llvm.linking import link
from tests.faults.mutations import KINDS, TESTS
from tests.faults.records import decoded, encoded
from tests.faults.samples import environment
from tests.llvm.bitcode_samples import VARIED_C, compiled

COUNTS = {"rustc-facts": 30, "query-facts": 10, "mir": 30, "bc": 40, "records": 10, "ll": 8, "containers": 10}
COUNTS |= {"loading": 20, "datalog": 15, "taint-rules": 8, "models": 8, "ir-json": 100}


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("kind", KINDS)
def test_damage_gives_a_result_or_a_refusal(kind):
    case = KINDS[kind](1)
    outcomes = Counter(case(Random(seed)) for seed in range(COUNTS[kind]))
    # Findings stand without their MIR.
    assert set(outcomes) == ({"read"} if kind == "mir" else {"read", "refused"})


def test_records_are_written_back_as_they_were_read():
    content = compiled(VARIED_C, "-target", "x86_64-linux-gnu", "-O0", "-g", "-fexceptions")
    again = encoded(decoded(content))
    assert decoded(again) == decoded(content)
    before, after = (link([read_unit("sample.bc", each)]).values for each in (content, again))
    assert (before.op.tolist(), before.line.tolist()) == (after.op.tolist(), after.line.tolist())


FAULTY_CASES = [
    lambda _: "read",
    lambda _: os.kill(os.getpid(), signal.SIGKILL),
    lambda _: time.sleep(60),
    lambda _: bytes(8 << 30),
    lambda _: 1 / 0,
    lambda _: "refused",
]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps all of a process's data")
def test_the_long_run_blames_each_fault_on_its_seed_and_goes_on(tmp_path):
    # The run forks, which is not safe in a process that has started a device's threads.
    script = f"""
import sys
sys.path.append({str(TESTS.parent)!r})
from tests.faults.__main__ import outcomes
from tests.faults.test_mutations import FAULTY_CASES
for seed, outcome, _ in outcomes(FAULTY_CASES, range(6), mebibytes=4096, seconds=2):
    print(seed, outcome, flush=True)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment(), capture_output=True, text=True
    )
    expected = ["0 read", "1 crash", "2 hang", "3 out of memory", "4 traceback", "5 refused"]
    assert done.stdout.splitlines() == expected, done.stderr
