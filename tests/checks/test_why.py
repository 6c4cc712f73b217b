"""How the address of each target gets to a call, and questions about library functions that are never named."""

import json

import pytest

from headrace import InputError, c
from tests.c.projects import project, write  # noqa: F401
from tests.cli.running import run

SOURCE = """\
#include <stdio.h>
#include <stdlib.h>
typedef void (*action)(void);
struct job { action run; int size; };
static void first(void) {}
static void second(void) {}
static void listed(void) {}
static void copied(void) {}
static int compare(const void *a, const void *b) { return 0; }
action table[] = {listed, 0}, hook;
static void prepare(struct job *job, action run) {
    job->run = run;
}
static void start(struct job *job) {
    action chosen = job->run;
    chosen();
}
int main(int count, char **arguments) {
    struct job one, *two = malloc(sizeof *two);
    prepare(&one, first);
    two->run = table[count];
    struct job three = {copied, 1};
    struct job four = three;
    start(&one), start(two), start(&four);
    hook = first;
    hook = second;
    hook();
    int (*order)(const void *, const void *) = compare;
    qsort(arguments, count, sizeof *arguments, order);
    return sscanf(arguments[0], "%d", &count);
}
"""


@pytest.fixture(autouse=True)
def app(project):  # noqa: F811
    write({"app.c": SOURCE})


def why(line):
    return {each.name: [step.line for step in path] for each, path in c.load("app.c").why("app.c", line).items()}


def output(*arguments):
    result = run("callgraph", "app.c", *arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def test_each_target_has_its_own_way_through_calls_tables_and_copies():
    assert why(16) == {"first": [20, 12, 15, 16], "listed": [10, 21, 15, 16], "copied": [22, 23, 15, 16]}


def test_a_target_that_is_always_overwritten_still_has_its_reason():
    assert why(27) == {"first": [25, 27], "second": [26, 27]}


def test_a_callback_and_a_direct_call_have_ways_too():
    assert why(29) == {"compare": [28, 29], "qsort": [29]}


def test_the_way_keeps_to_one_call_of_a_helper():
    write({
        "app.c": "typedef void (*action)(void);\nvoid f(void) {}\naction same(action a) {\nreturn a; }\n"
        "int main(void) {\naction unused = same(f);\naction kept = f;\naction used = same(kept);\nused(); }"
    })  # fmt: skip
    assert why(9) == {"f": [7, 8, 4, 8, 9]}


def test_a_way_may_lead_through_unknown_code():
    write(
        {
            "app.c": "void give(void (*)(void)), (*take(void))(void);\nvoid f(void) {}\n"
            "int main(void) {\ngive(f);\ntake()(); }"
        }
    )
    assert why(5)["f"] == [4, 5]


def test_a_way_may_start_at_dlsym():
    lookup = 'void (*found)(void) = dlsym(0, "f");'
    write({"app.c": f"#include <dlfcn.h>\nvoid f(void) {{}}\nint main(void) {{\n{lookup}\nfound(); }}"})
    assert why(5) == {"f": [4, 5]}


def test_a_line_without_a_call_names_the_nearest_through_a_pointer():
    with pytest.raises(InputError, match=r"app.c:15 has no call. The nearest one through a pointer is at app.c:16"):
        why(15)


def test_every_format_shows_the_ways():
    document = json.loads(output("--why", "app.c:27", "--format", "json"))
    assert (document["query"]["kind"], [call["line"] for call in document["calls"]]) == ("why", [27])
    assert {each["callee"]: each["path"] for each in document["why"]}["second"] == [
        {"file": "app.c", "line": line, "function": "main"} for line in (26, 27)
    ]
    assert "\nsecond\n  app.c:26  hook = second;\n  app.c:27  hook();\n" in output("--why", "app.c:27")
    assert r'label="app.c:26\napp.c:27"' in output("--why", "app.c:27", "--format", "dot")


def test_no_path_leads_to_a_library_function_that_is_never_named():
    assert "No chain of calls leads from main to system: the program never names system" in output(
        "--path", "main", "system"
    )
    assert json.loads(output("--path", "main", "system", "--format", "json"))["calls"] == []
    assert c.load("app.c").call_graph().path("main", "inflate") is None


def test_a_path_finds_a_function_that_a_header_renamed_and_a_typo_gets_its_hint():
    assert output("--path", "main", "sscanf").startswith("main reaches ")
    assert "Did you mean `prepare`" in run("callgraph", "app.c", "--path", "main", "prepar").stderr
