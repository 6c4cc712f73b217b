"""What libraries and unknown code do with the pointers that they are handed."""

import pytest

from headrace import c
from tests.c.projects import write
from tests.memory.test_pointers import callbacks, folder, load, targets

__all__ = ["folder"]

IO = "long write(int, const void *, unsigned long), read(int, void *, unsigned long);"


def entries(program):
    graph = program.call_graph()
    return {graph.functions[each].name for each in graph.entries} - {"main"}


def external(program):
    graph = program.call_graph()
    return {graph.functions[call.caller_id].name for call in graph.calls if call.may_be_external and not call.via}


def test_unknown_function_calls_only_what_it_is_handed():
    program = load("""
struct job { char name[8]; action run; };
void every(int, action), queue(struct job *), title(char *), wait_for(int), *open_handle(void), use(void *);
void own(struct job *job) { title(job->name), job->run(); }
int main(void) {
    struct job job = {"", b};
    every(1, a), queue(&job), wait_for(2), use(open_handle()), own(&job);
}""")
    assert callbacks(program) == {("every", "a"), ("queue", "b")}
    assert (targets(program), external(program), entries(program)) == ({"own": {"b"}}, {"own"}, {"a", "b"})


def test_function_far_behind_an_argument_is_an_entry():
    program = load("""
void keep(void *);
int main(void) { action near = a, *middle = &near, **far = &middle; keep(&far); }""")
    assert (callbacks(program), entries(program)) == (set(), {"a"})


def test_unknown_code_gives_a_callback_the_context_beside_it():
    program = load("""
struct context { action done; };
void subscribe(void (*)(void *), void *), other(void *);
void notified(void *given) { ((struct context *)given)->done(); }
int main(void) { subscribe(notified, &(struct context){a}), other(&(struct context){b}); }""")
    assert targets(program) == {"notified": {"a"}}


def test_unknown_code_may_hand_back_through_an_argument():
    program = load("""
void keep(action), fetch(action *);
void fetched(void) { action got; fetch(&got); got(); }
int main(void) { keep(a), fetched(); }""")
    assert targets(program) == {"fetched": {"a"}}


def test_attributes_of_a_declaration_narrow_what_it_does():
    program = load("""
struct job { action run; struct job *next; };
__attribute__((malloc)) struct job *make(void);
__attribute__((pure)) struct job *last(struct job *);
void made(struct job *job) { job->run(); }
void found(struct job *job) { last(job)->run(); }
int main(void) {
    struct job *one = make(), *other = make(), head = {0, &(struct job){0, other}};
    one->run = a, other->run = b;
    made(one), found(&head);
}""")
    assert (targets(program), external(program), entries(program)) == (
        {"made": {"a"}, "found": {"b"}},
        {"found"},
        set(),
    )
    assert [each.line for each in program.writers("app.c", 5)] == [8, 9]


def test_what_is_stored_through_a_foreign_pointer_escapes_and_does_not_come_back():
    program = load("""
struct hooks { action run; };
void attach(void (*)(struct hooks *));
void setting(struct hooks *given) { given->run = a; }
void running(struct hooks *given) { given->run(); }
int main(void) { attach(setting), attach(running); }""")
    assert (targets(program), entries(program)) == ({"running": "external"}, {"setting", "running", "a"})


def test_plug_in_fills_what_it_is_handed_and_writes_no_other_memory():
    source = """void *dlsym(void *, const char *);
struct state { int *count, size; void (*stop)(void); };
static void grow(struct state *state) {
    state->size = 1;
    *state->count = 2;
}
int main(void) {
    int count;
    struct state state = {&count}, other = {&count};
    void (*start)(struct state *) = dlsym(0, "start"), (*step)(struct state *) = state.size ? start : grow;
    start(&state);
    step(&other);
    state.stop();
    return state.size + *state.count;
}"""
    write({"app.c": source})
    program = c.load("app.c")
    assert [call.no_target for call in program.call_graph().calls if call.line == 13] == ["external"]
    assert 11 in {each.line for each in program.slice("app.c", 14, thin=True)}
    assert {each.line for each in program.writers("app.c", 14)} & {5, 11, 12} == {5}


def test_name_that_is_looked_up_gives_the_programs_own_symbol():
    program = load("""
void *dlsym(void *, const char *);
void first(void) {} void second(void) {} void third(void) {}
action table[] = {a};
void constant(void) { ((action)dlsym(0, "first"))(); }
void variable(void) { (*(action *)dlsym(0, "table"))(); }
void passed(const char *name) { ((action)dlsym(0, name))(); }
void hidden(void) { ((action)dlsym(0, "b"))(); }
int main(void) { constant(), variable(), passed("second"), hidden(), b(); }""")
    wanted = {"constant": {"first"}, "variable": {"a"}, "passed": {"first", "second"}, "hidden": "external"}
    assert (targets(program), external(program)) == (wanted, set(wanted))


def test_record_arrives_where_one_of_its_size_is_read():
    program = load(f"""{IO}
struct message {{ action run, undo; }};
static void d(void) {{}}
void write_all(int to, const char *data, unsigned long size) {{ for (; size; size--) write(to, data++, size); }}
void pair(void) {{ struct message got; read(0, &got, sizeof got); got.undo(); }}
void batch(int count) {{ action got[4]; read(0, got, count); got[count](); }}
void text(int count) {{ struct {{ char line[64]; action run; }} own = {{"", a}}; read(0, own.line, count); own.run(); }}
int main(int count) {{
    action one = d;
    write_all(1, (char *)&(struct message){{a, b}}, sizeof(struct message)), write(1, &one, sizeof one);
    pair(), batch(count), text(count);
}}""")
    assert targets(program) == {"pair": {"b"}, "batch": {"d"}, "text": {"a"}}


def test_each_linker_section_holds_its_own_variables():
    program = load("""
static void d(void) {}
action named __attribute__((section("one"))) = a, other __attribute__((section("two"))) = b, unused = d;
extern action __start_one[], __start_two[];
void one(int index) { __start_one[index](); }
void two(int index) { __start_two[index](); }
int main(int count) { one(count), two(count); return !named; }""")
    assert targets(program) == {"one": {"a"}, "two": {"b"}}


CONTEXTS = """
struct context { action done; } first = {a}, second = {b};
#define DONE(pointer) ((struct context *)(pointer))->done()
"""
LIBRARIES = {
    "libevent": """
void *event_new(void *, int, short, void (*)(int, short, void *), void *), event_add(void *, void *);
void one(int from, short what, void *given) { DONE(given); }
void two(int from, short what, void *given) { DONE(given); }
int main(void) { event_add(event_new(0, 0, 0, one, &first), 0), event_add(event_new(0, 0, 0, two, &second), 0); }""",
    "sqlite": """
int sqlite3_create_function(void *, char *, int, int, void *, void *, void *, void *);
int sqlite3_exec(void *, char *, void *, void *, char **);
void *sqlite3_user_data(void *);
void one(void *context, int count, void **values) { DONE(sqlite3_user_data(context)); }
int two(void *given, int count, char **values, char **names) { DONE(given); }
int main(void) { sqlite3_create_function(0, "", 0, 0, &first, one, 0, 0), sqlite3_exec(0, "", two, &second, 0); }""",
    "openssl": """
void *SSL_new(void *), *SSL_get_ex_data(void *, int), SSL_set_ex_data(void *, int, void *);
void SSL_set_info_callback(void *, void *), SSL_CTX_set_alpn_select_cb(void *, void *, void *);
void one(void *connection, int where, int status) { DONE(SSL_get_ex_data(connection, 0)); }
int two(void *connection, void *out, void *size, void *in, int count, void *given) { DONE(given); }
int main(void) {
    void *connection = SSL_new(0);
    SSL_set_ex_data(connection, 0, &first), SSL_set_info_callback(connection, one);
    SSL_CTX_set_alpn_select_cb(0, two, &second);
}""",
    "zlib and pcre": """
int inflateInit_(void *, char *, int), pcre2_set_callout_8(void *, void *, void *);
struct stream { void *before[8], *allocate, *release, *opaque, *after[3]; };
void *one(void *given, unsigned count, unsigned size) { DONE(given); }
int two(void *block, void *given) { DONE(given); }
int main(void) {
    inflateInit_(&(struct stream){.allocate = one, .opaque = &first}, "", 0), pcre2_set_callout_8(0, two, &second);
}""",
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_library_gives_each_callback_its_own_context(library):
    program = load(CONTEXTS + LIBRARIES[library])
    assert targets(program) == {"one": {"a"}, "two": {"b"}}
    assert (program.call_graph().unknown_externals, entries(program), external(program)) == ([], set(), set())


def test_slice_follows_memory_that_comes_back_from_unknown_code():
    source = """void attach(void (*)(int *)), remember(int *), report(int);
static int kept, private;
void called(int *given) {
    report(*given);
}
int main(void) {
    kept = 1;
    private = 2;
    remember(&kept);
    attach(called);
}"""
    write({"app.c": source})
    lines = {each.line for each in c.load("app.c").slice("app.c", 4)}
    assert lines & {7, 8} == {7}


def test_taint_fills_every_element_and_view_of_what_is_read():
    source = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct header { int sizes[4]; int fixed; };
union word { struct { unsigned all; } whole; struct { unsigned short low, high; } halves; };
int main(int count, char **arguments) {
    char small[8];
    struct header header = {.fixed = count > 1 ? 2 : 4};
    union word word;
    fread(header.sizes, sizeof(int), rand(), stdin);
    memcpy(small, arguments, header.sizes[3]);
    memcpy(small, arguments, header.fixed);
    scanf("%u", &word.whole.all);
    memcpy(small, arguments, word.halves.high);
}"""
    write({"app.c": source})
    assert {each.line for each in c.load("app.c").taint()} == {11, 14}
