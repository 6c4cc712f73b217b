"""Taint through memory that is flow-insensitive, as most is in a large program."""

import numpy as np
import pytest

from headrace.memory.dependence import mod_ref
from tests.c.projects import project  # noqa: F401
from tests.checks.taint_marks import check

pytestmark = pytest.mark.usefixtures("project", "insensitive")

BUILDER = """
#include <stdarg.h>
struct text { size_t length; char *bytes; };
static char nothing[1];
#define EMPTY {0, nothing}
static void grow(struct text *text, size_t more) {
    text->bytes = realloc(text->length ? text->bytes : NULL, text->length + more + 1);
}
static void add(struct text *text, const char *more) {
    grow(text, strlen(more));
    while (*more) text->bytes[text->length++] = *more++;
    text->bytes[text->length] = 0;
}
static char *take(struct text *text) { char *bytes = text->bytes; *text = (struct text)EMPTY; return bytes; }
static char *joined(int count, ...) {
    struct text text = EMPTY;
    va_list list;
    va_start(list, count);
    while (count--) add(&text, va_arg(list, char *));
    va_end(list);
    return take(&text);
}
"""


@pytest.fixture
def insensitive(monkeypatch):
    monkeypatch.setattr(mod_ref, "_too_costly", lambda cost: np.ones(len(cost), bool))


def test_builders_that_share_one_block_keep_their_text_apart():
    check(f"""{BUILDER}
    struct job {{ struct text command, folder; }} job = {{EMPTY, EMPTY}};
    static void later(void *given) {{ add(given, getenv("LATER")); }}
    int main(void) {{
        char line[64];
        struct text one = EMPTY, two = EMPTY, three = EMPTY;
        struct {{ void (*run)(void *); void *given; }} pending = {{later, &three}};
        fgets(line, sizeof line, stdin);
        add(&one, line), add(&two, "date"), add(&job.command, line), add(&job.folder, "/");
        pending.run(pending.given);
        system(one.bytes); // command-injection
        system(two.bytes);
        system(three.bytes); // command-injection
        system(job.command.bytes); // command-injection
        system(job.folder.bytes);
        system(joined(2, "ls ", line)); // command-injection
        system(joined(2, "ls ", two.bytes));
        strtok(take(&one), " ");
        system(strtok(NULL, " ")); // command-injection
    }}""")


def test_lists_that_share_one_array_keep_their_strings_apart():
    check("""
    struct item { char *name; void *note; };
    struct list { struct item *items; int count; };
    static void push(struct list *list, char *name) {
        list->items = realloc(list->items, (list->count + 1) * sizeof *list->items);
        list->items[list->count++].name = name;
    }
    int main(int argc, char **argv) {
        char line[64], fixed[64] = "date";
        struct list read = {0}, given = {0}, own = {0};
        fgets(line, sizeof line, stdin);
        push(&read, line), push(&read, fixed), push(&given, argv[1]), push(&own, strdup("date"));
        system(read.items[argc].name); // command-injection
        system(given.items[0].name); // command-injection
        system(own.items[0].name);
        system(fixed);
    }""")


def test_a_write_reaches_the_buffer_that_a_cursor_or_a_vector_was_given():
    check("""
    #include <sys/uio.h>
    struct header { int kind; char name[16]; };
    struct link { char *buffer, *spare, *label; } *line;
    struct reader { char *at; const char *name; } reader;
    static void fill(struct reader *reader) { read(0, reader->at, 32); }
    int main(void) {
        char scattered[32], other[32] = "date";
        line = malloc(sizeof *line), line->buffer = malloc(32), line->spare = calloc(1, 32);
        reader.at = line->buffer, fill(&reader);
        readv(0, &(struct iovec){scattered, 32}, 1);
        system(line->buffer); // command-injection
        system(((struct header *)line->buffer)->name); // command-injection
        system(line->spare);
        system(scattered); // command-injection
        system(other);
    }""")


def test_a_copy_of_records_keeps_their_members_apart():
    check("""
    struct pair { char *key, *value; };
    int main(int argc, char **argv) {
        char line[64], fixed[64] = "date";
        struct pair *old = malloc(argc * sizeof *old), *new = malloc(argc * sizeof *new);
        fgets(line, sizeof line, stdin);
        old->key = fixed, old->value = line;
        memcpy(new, old, argc * sizeof *old);
        system(new->value); // command-injection
        system(new->key);
    }""")


def test_a_far_fetched_path_yields_to_a_milder_source():
    hops = "".join(f"static char copy{each}[9];\n" for each in range(5))
    near, far = check(f"""{hops}
    int main(int argc, char **argv) {{
        recv(3, copy0, 8, 0);
        {" ".join(f"strncpy(copy{each + 1}, copy{each}, 8);" for each in range(4))}
        char *typed = fgets(malloc(9), 8, fopen("settings", "r"));
        system(argc > 1 ? copy2 : typed); // command-injection
        system(argc > 1 ? copy4 : typed); // command-injection
    }}""")
    assert (near.source_kind, far.source_kind) == ("network", "file")
    assert (len(near.sources), len(far.sources)) == (2, 1)


def test_a_constant_selects_its_case_through_the_functions_that_pass_it_on():
    check("""
    #include <stdarg.h>
    enum option { COMMAND, LABEL, ERRORS, EDITOR = -7 };
    struct handle { char *command, *label, *errors, *editor; } handle;
    static char saved[64];
    static char *apply(enum option option, va_list list) {
        char *text = va_arg(list, char *);
        switch (option) {
        case COMMAND: handle.command = text; break;
        case ERRORS: handle.errors = text; break;
        case EDITOR: handle.editor = text; return strdup(saved);
        default: handle.label = text;
        }
        return NULL;
    }
    static char *set(enum option option, ...) {
        va_list list;
        va_start(list, option);
        return apply(option, list);
    }
    static void say(const char *format, ...) {
        static char line[64];
        va_list list;
        va_start(list, format), vsnprintf(line, sizeof line, format, list);
        system(line);
    }
    int main(void) {
        char line[64], errors[64], command[64] = "date";
        fgets(line, sizeof line, stdin), fgets(saved, sizeof saved, stdin);
        set(LABEL, line), set(COMMAND, command), set(ERRORS, errors);
        system(set(EDITOR, command)); // command-injection
        strncpy(handle.errors, line, 63);
        system(handle.label); // command-injection
        system(errors); // command-injection
        system(handle.command);
        system(handle.editor);
        say("echo %p", line);
    }""")
