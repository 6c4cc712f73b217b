"""What pointers point to, which calls have no target and why, and the world outside the program."""

import pytest

from headrace import c
from headrace.errors import InputError
from tests.c.projects import write
from tests.tools import require_tool

PRELUDE = "typedef void (*action)(void); void *malloc(unsigned long); static void a(void) {} static void b(void) {}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))


def load(source, **options):
    """The source starts on line 1."""
    write({"app.c": PRELUDE + source})
    return c.load("app.c", **options)


def targets(program):
    """For each function with one call through a pointer: its callees, or why it has none."""
    graph = program.call_graph()
    return {
        graph.functions[call.caller_id].name: call.no_target or {graph.functions[i].name for i in call.callee_ids}
        for call in graph.calls
        if call.indirect and not call.via
    }


def callbacks(program):
    graph = program.call_graph()
    return {(call.via, graph.functions[each].name) for call in graph.calls if call.via for each in call.callee_ids}


def pointees(program, variable):
    return {(each.object.name or each.object.line, each.offset) for each in program.points_to(variable)}


POINTERS = """
struct pair { long first, second; } global, many[4];
struct { long *number; action run; } holder = {&global.second, a};
void *make(void) { void *made = malloc(16); return made; }
void *checked(void) { void *passed = make(); return passed; }
struct pair *build(void) { struct pair *built = malloc(16); built->first = 1; return built; }
int main(int count, char **words) {
    long local, *to_local = &local, *first = &global.first, *second = &global.second, *either = count ? first : second;
    long *any_first = &many[count].first, *any_second = &many[count].second, *third = &many[2].first, *unset;
    void *one = checked();
    void *two = checked();
    struct pair *three = build();
    static long *kept;
    kept = to_local;
}"""


def test_points_to_gives_objects_and_offsets():
    program = load(POINTERS)
    assert pointees(program, "main.either") == {("global", 0), ("global", 8)}
    assert pointees(program, "app.c:main.any_second") == {("many", None)}
    assert pointees(program, "holder") == {("global", 8), ("a", 0)}
    assert pointees(program, "main.unset") == set()
    (local,) = program.points_to("kept")
    assert local.object == c.MemoryObject(local.object.id, "local", "local", "main", "app.c", 8)
    assert [each.object.kind for each in program.points_to("main.words")] == ["outside"]


def test_heap_object_is_placed_at_the_call_of_the_wrapper_and_seen_inside_it():
    program = load(POINTERS)
    assert (pointees(program, "main.one"), pointees(program, "main.two")) == ({(10, 0)}, {(11, 0)})
    assert pointees(program, "make.made") == pointees(program, "checked.passed") == {(10, 0), (11, 0)}
    assert pointees(program, "build.built") == pointees(program, "main.three") == {(12, 0)}


def test_may_alias_tells_objects_and_members_apart():
    program = load(POINTERS)
    for first, second, expected in [
        ("main.first", "main.either", True),
        ("main.first", "main.second", False),
        ("main.any_first", "main.third", True),
        ("main.any_second", "main.third", False),
        ("main.any_first", "main.any_second", False),
        ("main.one", "main.two", False),
        ("main.one", "make.made", True),
        ("main.unset", "main.unset", False),
    ]:
        assert program.may_alias(first, second) == program.may_alias(second, first) == expected, (first, second)


@pytest.mark.parametrize("name", ["absent", "main.absent", "local", "main.global", "make.local", ""])
def test_unknown_variable_is_refused_with_the_way_to_name_one(name):
    with pytest.raises(InputError, match=r"There is no variable .* `function\.name`"):
        load(POINTERS).points_to(name)


def test_escaping_follows_globals_and_unknown_code():
    program = load("""
void **global, unknown(void *); void use(long *p) { *p = 1; }
int puts(const char *);
int main(void) {
    long behind_global, handed_over, private, printed;
    global = malloc(8), *global = &behind_global;
    long *own = malloc(8);
    unknown(&handed_over), use(&private), use(own), puts((char *)&printed);
}""")
    assert {each.name or each.line for each in program.escaping()} == {"behind_global", 6, "handed_over"}


REASONS = """
action never, plugin(void);
int other_type(int n) { return n; }
void unset(void) { never(); }
void outside(void) { plugin()(); }
void mismatched(void) { union { int (*own)(int); action other; } either = {other_type}; either.other(); }
void dead(action given) { given(); }
int main(void) { unset(), outside(), mismatched(); }"""


def test_site_with_no_target_says_why():
    expected = {"unset": "never-set", "outside": "external", "mismatched": "filtered", "dead": "unreachable"}
    assert targets(load(REASONS)) == expected
    assert targets(load(REASONS, type_filter=False)) == expected | {"mismatched": {"other_type"}}


def test_callback_is_listed_with_the_function_that_makes_it():
    program = load("""
void qsort(void *, unsigned long, unsigned long, int (*)(const void *, const void *));
int atexit(action); int up(const void *x, const void *y) { return 0; }
int down(const void *x, const void *y) { return 1; }
int main(void) { int (*volatile decoy)(const void *, const void *) = down; qsort(0, 0, 1, up); atexit(a); }""")
    assert callbacks(program) == {("qsort", "up"), ("atexit", "a")}
    assert [each.name for each in program.call_graph().unreachable()] == ["down"]


def test_library_function_called_through_a_pointer_calls_back():
    program = load("int atexit(action); int (*hook)(action) = atexit; int main(void) { hook(a); }")
    assert [each.name for each in program.call_graph().path("main", "a")] == ["main", "atexit", "a"]


OUTSIDE = """
struct ops { action run; };
void keep(struct ops *);
struct ops *fetch(void);
void fetched(void) { fetch()->run(); }
void private(struct ops *ops) { ops->run(); }
int main(void) { keep(&(struct ops){a}), fetched(), private(&(struct ops){b}); }"""


def test_unknown_code_may_call_and_hand_back_all_that_it_was_given():
    program = load(OUTSIDE)
    assert targets(program) == {"fetched": {"a"}, "private": {"b"}}
    assert callbacks(program) == {("keep", "a")}
    graph = program.call_graph()
    assert graph.unknown_externals == ["fetch", "keep"]
    assert [call.line for call in graph.calls if call.may_be_external and not call.via] == [5]


def test_model_replaces_the_guess():
    model = '[[model]]\nfunctions = ["{}"]\neffects = ["{}"]\n'.format
    write({"ours.toml": model("keep", "hidden.ops = arg0") + model("fetch", "result = hidden.ops")})
    program = load(OUTSIDE, models=["ours.toml"])
    graph = program.call_graph()
    assert (targets(program), callbacks(program)) == ({"fetched": {"a"}, "private": {"b"}}, set())
    assert (graph.unknown_externals, any(call.may_be_external for call in graph.calls)) == ([], False)


LIBRARY = """
struct handle { action close; };
struct handle *make(void) { return malloc(8); }
void prepare(struct handle *handle) { handle->close = a; }
void finish(struct handle *handle) { handle->close(); }
static void handed_out(struct handle *handle) { handle->close(); }
void (*getter(void))(struct handle *) { return handed_out; }
static action secret = b;
void inside(void) { secret(); }
__attribute__((visibility("hidden"))) void hidden(action given) { given(); }
"""


@pytest.mark.parametrize(("main", "options"), [("", {}), ("int main(void) {}", {"library": True})])
def test_user_of_a_library_passes_back_what_it_was_handed(main, options):
    program = load(LIBRARY + main, **options)
    assert targets(program) == {"finish": {"a"}, "handed_out": {"a"}, "inside": {"b"}, "hidden": "unreachable"}
    assert [each.name for each in program.call_graph().unreachable()] == ["hidden"]


def test_entries_are_all_that_a_user_calls():
    graph = load(LIBRARY, entries=["inside"]).call_graph()
    assert {each.name for each in graph.functions if not each.external} - {
        each.name for each in graph.unreachable()
    } == {"inside", "b"}
    assert targets(load(LIBRARY, entries=["finish"]))["finish"] == "external"
    assert targets(load(LIBRARY, entries=["finish", "prepare"]))["finish"] == {"a"}


@pytest.mark.parametrize(
    "source",
    [
        "",
        "int only_data = 1;",
        "int declared(void); int (*pointer)(void) = declared; int main(void) {}",
        "int main(void) { return 0; }",
        "int twice(int n) { return 2 * n; }",
        'int main(void) { __asm__(""); }',
        "struct nothing {} pass(struct nothing given) { return given; }",
    ],
)
def test_program_with_no_call_has_an_empty_graph(source):
    write({"app.c": source})
    program = c.load("app.c")
    assert (program.call_graph().calls, program.call_graph().edges().shape, program.escaping()) == ([], (0, 2), [])


@pytest.mark.parametrize("callee", ["(action)0", "(action)0x1000", "(action)&data", "(action)(long)n"])
def test_call_of_what_is_no_function_has_no_target(callee):
    assert targets(load(f"int data, n; int main(void) {{ ({callee})(); }}")) == {"main": "never-set"}
