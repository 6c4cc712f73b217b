"""Random C programs, and what running them shows about the lines that influence others.

Each statement has its own line and one constant, written `K(n)`. Compiled for running, `K` adds to the constant on the
line that `changed` names, so one executable tries every change. Compiled for slicing, it is the plain constant.
"""

import random
import subprocess
from collections import defaultdict
from pathlib import Path

HEAD = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef RUNNING
extern unsigned changed, change;
#define K(n) (n + (__LINE__ == changed ? change : 0))
#else
#define K(n) n
#endif
#define SHOW(value) printf("%d %u\\n", __LINE__, value)
struct pair { unsigned a, b; };
struct wide { unsigned a; struct pair in; unsigned *to; unsigned list[3]; };
unsigned g0 = 3, g1, g2 = 9, table[4], *gp = &g1, *heap;
struct pair gs = {1, 2};"""
DRIVER = """\
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
unsigned changed, change;
int program(void);
int main(int count, char **arguments) {
    for (changed = 0; changed <= atoi(arguments[1]); changed++)
        for (change = 1; change <= 3; change++) {
            printf("run %u\\n", changed);
            fflush(stdout);
            int status;
            if (!fork()) exit(program());
            wait(&status);
            if (status) return 1;
        }
}
"""
HELPERS = 4
GLOBALS = ["g0", "g1", "g2", "gs.a", "gs.b"]
LOCALS = ["x", "y", "z", "s.a", "s.b", "t.a", "t.b", "w.a", "w.in.a", "w.in.b", "w.list[1]", "v.in.b"]


class Writer:
    """Every run ends, and reads nothing that is unset. Only `main` stores a local's address in a global."""

    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), HEAD.splitlines()
        for self.function in range(HELPERS + 1):
            self.write_function()

    def pick(self, *choices):
        return self.random.choice(choices)

    def constant(self):
        return f"K({self.random.randrange(1, 9)}u)"

    def place(self):
        others = ("*p", "*q", "*gp", "*heap", "r->a", "r->b", "*w.to", "table[x % 4]", "table[2]", "w.list[y % 3]")
        return self.pick(*self.pick(LOCALS[:3], LOCALS, GLOBALS, others))

    def address(self):
        return self.pick(f"&{self.pick(*LOCALS[:3])}", f"&{self.pick(*LOCALS, *GLOBALS)}", "p", "q", "heap")

    def value(self):
        one, other, constant = self.place(), self.place(), self.constant()
        return self.pick(
            constant, f"{one} + {constant}", f"{one} * 3 + {other} + {constant}", f"{one} % 2 ? {other} : {constant}"
        )

    def choice(self):
        """It has a variable, since a compiler drops the other arm of a constant condition."""
        return f"(depth + {self.constant()}) % 2"

    def condition(self):
        plain = f"({self.place()} + {self.constant()}) % {self.pick(2, 3)} == 0"
        return self.pick(plain, plain, f"{plain} && {self.place()} % 2", f"{self.place()} % 3 == 0 || {plain}")

    def write_function(self):
        is_main, add = self.function == HELPERS, self.lines.append
        if is_main:
            add("int main(void) {")
            add("unsigned x = K(1u), own = 2, *p = &own, depth = 1;")
            add("struct pair first = {K(3u), 4}, *r = &first, t = {5, 6};")
            add("heap = calloc(1, sizeof *heap);")
        else:
            add(f"unsigned f{self.function}(unsigned x, unsigned *p, struct pair *r, struct pair t, unsigned depth) {{")
        add(f"unsigned y = {self.constant()}, *q = &y;")
        add(f"unsigned z = {self.constant()};")
        add(f"struct pair s = {{{self.constant()}, x}};")
        add(f"struct wide w = {{{self.constant()}, {{1, 2}}, p}}, v = w;")
        self.write_block(14 if is_main else 5, 0, in_loop=False)
        add("end:;")
        for _ in range(6 if is_main else 0):
            add(f"SHOW({self.place()});")
        add("return 0;" if is_main else f"return {self.value()};")
        add("}")

    def write_block(self, count, depth, *, in_loop):
        kinds = [self.assignment] * 5 + [self.call] * 3 + [self.pointing, self.copying, self.showing]
        for _ in range(count):
            if depth < 2 and self.random.random() < 0.3:
                self.write_nested(depth + 1, in_loop)
            else:
                self.lines.append(self.pick(*kinds)())

    def write_nested(self, depth, in_loop):
        add, kind = self.lines.append, self.pick("if", "else", "for", "switch", "jump")
        if kind == "jump":
            leave = "goto end;" if self.function == HELPERS else f"return {self.value()};"
            add(f"if ({self.condition()})")
            add(self.pick(leave, leave, "goto end;", "exit(0);", *["break;", "continue;"] * 3 * in_loop))
            return
        if kind == "switch":
            add(f"switch (({self.place()} + {self.constant()}) % 3) {{")
            for label in ("case 0:;", "case 1:;", "default:;"):
                add(label)
                self.write_block(1, depth, in_loop=in_loop)
                add(self.pick("break;", ""))
        else:
            loop = f"for (unsigned i = {self.constant()} % 3; i < 3; i++) {{"
            add(loop if kind == "for" else f"if ({self.condition()}) {{")
            self.write_block(self.pick(1, 2, 3), depth - (kind == "for") / 2, in_loop=in_loop or kind == "for")
            if kind == "else":
                add("} else {")
                self.write_block(2, depth, in_loop=in_loop)
        add("}")

    def assignment(self):
        return f"{self.place()} {self.pick('=', '=', '+=')} {self.value()};"

    def showing(self):
        return f"SHOW({self.place()});"

    def pointing(self):
        choice = self.choice()
        kept = self.address() if self.function == HELPERS else f"&{self.pick(*GLOBALS)}"
        return self.pick(
            f"{self.pick('p', 'q', 'w.to')} = {choice} ? {self.address()} : {self.address()};",
            f"q = {self.address()};",
            f"gp = {choice} ? {kept} : heap;",
            f"r = {choice} ? &{self.pick('s', 't', 'gs', 'w.in')} : r;",
        )

    def copying(self):
        one, other = self.random.sample(["s", "t", "gs", "*r", "w.in", "v.in"], 2)
        return self.pick(
            f"{one} = {other};",
            f"{one} = {self.choice()} ? {other} : s;",
            self.pick("v = w;", "w = v;"),
            f"memset(&{one}, {self.constant()}, {self.pick(4, 8)});",
        )

    def call(self):
        callee, other = (self.random.randrange(min(self.function + 1, HELPERS)) for _ in range(2))
        name = self.pick(f"f{callee}", f"f{callee}", f"({self.place()} % 2 ? f{callee} : f{other})")
        pairs = f"{self.pick('r', '&s', '&gs', '&w.in')}, {self.pick('s', 't', '*r')}"
        recurs = self.function in (callee, other)
        made = f"{name}({self.value()}, {self.address()}, {pairs}, depth - {int(recurs)});"
        return "if (depth) " * recurs + self.pick("", "x = ", "z = ", f"{self.pick(*LOCALS, *GLOBALS)} = ") + made


def influences(source, compiler):
    """For each line that prints, the lines where another constant makes it print something else, or not as often."""
    Path("driver.c").write_text(DRIVER)
    subprocess.run([compiler, "-w", "-DRUNNING", "-Dmain=program", "-c", source, "-o", "program.o"], check=True)
    subprocess.run([compiler, "-w", "driver.c", "program.o", "-o", "program"], check=True)
    line_count = len(Path(source).read_text().splitlines())
    output = subprocess.run(["./program", str(line_count)], check=True, capture_output=True, text=True).stdout
    runs = []
    for first, second in map(str.split, output.splitlines()):
        if first == "run":
            runs.append((int(second), defaultdict(list)))
        else:
            runs[-1][1][int(first)].append(second)
    found, original = defaultdict(set), runs[0][1]
    for changed, printed in runs:
        for line in {*original, *printed}:
            if original.get(line) != printed.get(line):
                found[line].add(changed)
    return found
