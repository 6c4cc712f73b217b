import subprocess

import numpy as np

from tests.analysis.flow.llvm_oracle import OPT, llvm_facts, our_facts, read_code
from tests.graphs.samples import random_edges
from tests.tools import require_tool

PROGRAM = """
void stop(void) __attribute__((noreturn));
int nested(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        if (i == 3) continue;
        do { sum++; if (sum > 99) return sum; if (sum == 7) break; } while (sum % 5 && n);
    }
    return sum;
}
int several_exits(int n) {
    switch (n) { case 0: case 1: n++; case 2: break; case 3: stop(); default: return 4; }
    return n;
}
int irreducible(int n) {
    if (n) goto second;
first: n++;
second: if (n < 9) goto first;
    return n;
}
int endless(int n) {
    if (n == 1) return 1;
    if (n == 2) for (;;) {}
    for (;;) { if (n > 3) n++; else n--; while (n < 2) n++; }
}
int unreachable(int n) {
    while (n) { back: n--; }
    return n;
dead: if (n) goto back; goto dead;
}
"""


def check(path, device):
    require_tool(OPT)
    code = read_code(path)
    expected = llvm_facts(path, code)
    assert all(expected.values())
    assert our_facts(code, device) == expected


def test_a_c_program_has_the_control_flow_that_llvm_prints(tmp_path):
    flags = "-O0", "-Xclang", "-disable-O0-optnone", "-c", "-emit-llvm", "-xc", "-"
    subprocess.run([require_tool("clang-19"), *flags, "-o", tmp_path / "flow.bc"], input=PROGRAM, text=True, check=True)
    check(tmp_path / "flow.bc", "cpu")


def test_random_graphs_inside_an_endless_loop_get_the_exit_that_llvm_gives_them(tmp_path):
    rng, functions = np.random.default_rng(0), []
    for function, size in enumerate(rng.integers(1, 14, 100).tolist()):
        edges = [*random_edges(rng, size), *((node, (node + 1) % size) for node in range(size))]
        blocks = []
        for node in range(size):
            default, *others = rng.permutation([target for source, target in edges if source == node])
            cases = " ".join(f"i32 {case}, label %b{target}" for case, target in enumerate(others))
            blocks.append(f"b{node}:\n  switch i32 %n, label %b{default} [{cases}]\n")
        functions.append(f"define void @f{function}(i32 %n) {{\n  br label %b0\n{''.join(blocks)}}}\n")
    (tmp_path / "random.ll").write_text("".join(functions))
    check(tmp_path / "random.ll", "cpu")
