"""Findings and their paths in programs that are written as real ones are."""

import subprocess
from pathlib import Path

import pytest

from headrace import c
from headrace.analysis.paths import witnesses
from tests.c.projects import project, write  # noqa: F401
from tests.checks.taint_marks import HEADERS, check, marked, reported
from tests.tools import require_tool

pytestmark = pytest.mark.usefixtures("project")
PROGRAMS = Path(__file__).with_name("tainted")
HARDENED = ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"]
ORDER = """
static void reset(char *text) { strcpy(text, "ls"); }
int main(int argc, char **argv) {
    char line[64] = "ls", copy[64], *text = "ls";
    system(line);
    system(text);
    fgets(line, sizeof line, stdin);
    text = argv[1];
    system(line); // command-injection
    printf(text); // format-string
    snprintf(copy, sizeof copy, "cat %s", line);
    reset(line);
    text = "ls";
    system(line);
    printf(text);
    syslog(LOG_INFO, copy); // format-string
    syslog(LOG_INFO, "%s", copy);
    sprintf(copy, "%d", atoi(argv[1]));
    fopen(copy, "r");
    recv(0, copy, sizeof copy, 0);
    open(copy, argc); // path-traversal
    memset(copy, 0, sizeof copy);
    open(copy, argc);
    fread(copy, 1, argc, stdin);
    fopen(copy, "r"); // path-traversal
    strcpy(line, argv[1]); // unbounded-copy
    sscanf(argv[1], "%s", line); // unbounded-copy
    return system(line); // command-injection
}
"""


def steps(finding):
    return [(step.function, step.message, step.depth) for step in finding.path]


@pytest.mark.parametrize("root", sorted(PROGRAMS.iterdir()), ids=lambda root: root.stem)
def test_a_program_has_the_findings_that_it_marks(root):
    assert reported(c.load(root).taint()) == marked(root.glob("*.c") if root.is_dir() else [root])


@pytest.mark.parametrize("flags", [["-O0"], HARDENED], ids=["plain", "hardened"])
def test_order_and_reassignment_count_whatever_the_database_asks_for(flags, project):  # noqa: F811
    entry = {"directory": str(project), "file": "app.c", "arguments": ["cc", *flags, "-c", "app.c"]}
    write({"app.c": HEADERS + ORDER, "compile_commands.json": [entry]})
    assert reported(c.load("compile_commands.json").taint()) == marked(["app.c"])


def test_fortified_and_64_bit_spellings_match_their_plain_names():
    write({"app.c": HEADERS + ORDER})
    command = [require_tool("clang-19"), "-w", "-g", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", *HARDENED]
    subprocess.run([*command, "app.c"], check=True)
    code = Path("app.ll").read_text(encoding="utf-8")
    assert all(f"@{name}(" in code for name in ("__snprintf_chk", "__printf_chk", "fopen64", "__isoc99_sscanf"))
    findings = c.load("app.ll").taint()
    assert reported(findings) == marked(["app.c"])
    assert {each.sink for each in findings} == {"system", "printf", "syslog", "open", "fopen", "strcpy", "sscanf"}


def test_a_path_tells_each_call_and_the_return_that_was_taken():
    (finding,) = check("""
static char *choose(char *text, int plain) {
    if (plain) return "ls";
    return text;
}
int main(int argc, char **argv) {
    char *command = choose(getenv("COMMAND"), argc);
    return system(command); // command-injection
}""")
    assert steps(finding) == [
        ("main", "input from the environment (`getenv`) enters here", 0),
        ("main", "passed to `choose`", 0),
        ("choose", "returned", 1),
        ("main", "returned from `choose`", 0),
        ("main", "reaches a command in `system`", 0),
    ]
    assert finding.path[2].line == finding.line - 4


def test_a_call_past_the_limit_of_steps_is_one_step(monkeypatch):
    monkeypatch.setattr(witnesses, "MOST_STEPS", 0)
    (finding,) = check("""
static char *skip(char *text) { return text + 1; }
int main(void) {
    char *given = getenv("COMMAND");
    char *rest = skip(given);
    return system(rest); // command-injection
}""")
    assert steps(finding)[1:] == [
        ("main", "passed through `skip`, and stored in `rest`", 0),
        ("main", "reaches a command in `system`", 0),
    ]


def test_tests_of_a_length_count_only_where_they_hold():
    check("""
struct request { size_t length; char *name; };
static size_t wanted;
static void refill(struct request *request) { request->length = atol(getenv("LENGTH")); }
static void renew(void) { wanted = atol(getenv("LENGTH")); }
static void copy(char *to, const char *from, size_t length) { memcpy(to, from, length); }

static void numbers(struct request *request, char *out, char *text) {
    char small[16];
    if (request->length <= sizeof small) memcpy(small, text, request->length);
    if (request->length <= sizeof small) memcpy(small, text, request->length + 1); // unbounded-copy
    if (request->length < 5) memcpy(small, text, 4 * request->length);
    if (request->length < 6) memcpy(small, text, 4 * request->length); // unbounded-copy
    if (request->length < 16) copy(small, text, request->length);
    if (request->length == 4 || request->length == 16) memcpy(small, text, request->length);
    if (request->length < 16 || *text) memcpy(small, text, request->length); // unbounded-copy
    if (request->length < strlen(text)) memcpy(small, text, request->length); // unbounded-copy
    if (request->length < 16) {
        refill(request);
        memcpy(small, text, request->length); // unbounded-copy
    }
    if (wanted < 16) {
        memcpy(small, text, wanted);
        renew();
        memcpy(small, text, wanted); // unbounded-copy
    }
    int count = atoi(text);
    if (count >= 0 && count < 16) memcpy(small, text, count);
    size_t length = strlen(text), at;
    for (at = 0; at < length; at++) putchar(text[at]);
    memcpy(out, text, length); // unbounded-copy
    size_t sum = 0;
    for (int digit; digit = getchar() - '0', digit >= 0 && digit <= 9;) sum = 10 * sum + digit;
    memcpy(out, text, sum); // unbounded-copy
}

static void strings(struct request *request, char *text, char *other) {
    char small[16];
    if (strlen(text) < sizeof small) strcpy(small, text);
    if (strlen(text) <= sizeof small) strcpy(small, text); // unbounded-copy
    if (strlen(text) < sizeof small) strcpy(small, other); // unbounded-copy
    if (strlen(request->name) + 1 <= sizeof small) strcpy(small, request->name);
    int length = strlen(text);
    if (length < 16) strcpy(small, text);
    unsigned char cut = strlen(text);
    if (cut < 16) strcpy(small, text); // unbounded-copy
    if (strlen(text) < sizeof small) {
        strncat(text, other, 99);
        strcpy(small, text); // unbounded-copy
    }
    if (strlen(text) < sizeof small) system(text); // command-injection
    if (!strcmp(text, other)) system(text); // command-injection
    if (strcmp(text, "start") && strcmp("stop", text)) return;
    system(text);
    text = other;
    system(text); // command-injection
}

int main(int argc, char **argv) {
    char out[32];
    struct request request = {atol(argv[1]), argv[2]};
    renew();
    numbers(&request, out, argv[3]);
    strings(&request, argv[3], argv[4]);
}""")
