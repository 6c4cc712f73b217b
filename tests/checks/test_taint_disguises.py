"""Text and pointers that travel as something else, in flow-sensitive memory and in flow-insensitive."""

import numpy as np
import pytest

from headrace import c
from headrace.memory.dependence import mod_ref
from tests.c.projects import project, write  # noqa: F401
from tests.checks.taint_marks import check, marked, reported

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture(params=["sensitive", "insensitive"])
def memory(request, monkeypatch):
    if request.param == "insensitive":
        monkeypatch.setattr(mod_ref, "_too_costly", lambda cost: np.ones(len(cost), bool))


def test_a_new_string_leaves_those_further_into_its_buffer():
    check("""
    static void run(char *command) { system(command); } // command-injection
    int main(void) {
        char line[64], rows[2][32];
        fgets(line, sizeof line, stdin), fgets(rows[1], 32, stdin);
        char *value = strchr(line, '=') + 1;
        strcpy(line, "x"), strcpy(rows[0], "x");
        system(line);
        system(rows[0]);
        system(rows[1]); // command-injection
        run(value);
        memset(line, 0, sizeof line);
        system(value);
        struct { int id; char text[32]; } record;
        fgets(record.text, 32, stdin), strcpy(record.text, "x");
        char *text = record.text;
        system(text);
    }""")


@pytest.mark.usefixtures("memory")
def test_pointers_that_move_as_integers_or_bytes():
    check("""
    #include <pthread.h>
    #include <stdatomic.h>
    #include <stddef.h>
    struct value { int tag; union { long number; char *text; } as; };
    struct job { char *name, *command; };
    struct queue { char bytes[256]; size_t used; } queue;
    static _Atomic(char *) mailbox;
    static struct value text(char *given) { return (struct value){1, {.text = given}}; }
    static char *text_of(struct value value) { return value.as.text; }
    static char *member(void *record, size_t offset) { return *(char **)((char *)record + offset); }
    static void put(const void *item, size_t size) { memcpy(queue.bytes + queue.used, item, size), queue.used += size; }
    static void get(void *item, size_t size) { memcpy(item, queue.bytes + (queue.used -= size), size); }
    static void *copy(void *given) { return strdup(given); }
    int main(void) {
        char line[64];
        fgets(line, sizeof line, stdin);
        struct value stack[2];
        stack[1] = text(line), stack[0] = stack[1];
        system(text_of(stack[0])); // command-injection
        atomic_store(&mailbox, getenv("NEXT"));
        system(atomic_exchange(&mailbox, NULL)); // command-injection
        struct job sent = {"job", line}, taken;
        system(member(&sent, offsetof(struct job, command))); // command-injection
        put(&sent, sizeof sent), get(&taken, sizeof taken);
        system(taken.command); // command-injection
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, copy, line), pthread_join(thread, &result);
        system(result); // command-injection
    }""")


@pytest.mark.usefixtures("memory")
def test_text_in_headers_unions_and_registers():
    check("""
    #include <sys/uio.h>
    struct header { char type, length, name[30]; };
    struct message { size_t length; char *text; };
    struct string { size_t length; union { char inside[32], *outside; } at; };
    struct name { char text[16]; };
    static struct name named(char *text) { struct name name; strncpy(name.text, text, 15); return name; }
    int main(void) {
        char *packet = calloc(1, 64), line[16];
        readv(0, &(struct iovec){packet, 63}, 1), fgets(line, sizeof line, stdin);
        struct header header = *(struct header *)packet;
        system(header.name); // command-injection
        struct message *message = malloc(sizeof *message + 16);
        message->text = (char *)(message + 1), memcpy(message + 1, line, 16);
        system(message->text); // command-injection
        struct string *string = malloc(sizeof *string);
        strcpy(string->at.inside, line);
        system(string->at.inside); // command-injection
        struct name name = named(line);
        system(name.text); // command-injection
    }""")


def test_decoders_that_work_a_character_at_a_time():
    check("""
    static unsigned char digits[256];
    struct decoder { unsigned bits; char *next; };
    static void feed(struct decoder *state, unsigned char digit) {
        state->bits = state->bits << 6 | digits[digit];
        *state->next++ = state->bits >> 4;
    }
    int main(void) {
        char line[64], first[64], second[64], third[64];
        fgets(line, sizeof line, stdin);
        struct decoder state = {0, first};
        unsigned word = 0;
        for (int at = 0; at < 5; at++) {
            feed(&state, line[at]), sscanf(line + 2 * at, "%2hhx", second + at);
            word = word * 85 + digits[(unsigned char)line[at]];
        }
        memcpy(third, &word, 4);
        system(first); // command-injection
        system(second); // command-injection
        system(third); // command-injection
    }""")


@pytest.mark.usefixtures("memory")
@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "arm64-apple-macos", "x86_64-windows-gnu"])
def test_the_argument_lists_of_other_targets(target):
    write(
        {
            "app.c": """
    int vsnprintf(char *, __SIZE_TYPE__, const char *, __builtin_va_list), system(const char *);
    char *fgets(char *, int, void *);
    static void print(char *out, const char *format, __builtin_va_list list) { vsnprintf(out, 64, format, list); }
    static void format(char *out, const char *format, ...) {
        __builtin_va_list list;
        __builtin_va_start(list, format), print(out, format, list), __builtin_va_end(list);
    }
    int main(int argc, char **argv) {
        char line[64], command[64];
        fgets(line, sizeof line, 0), format(command, "ping %s", line);
        system(command); // command-injection
    }"""
        }
    )
    assert reported(c.load("app.c", flags=[f"--target={target}"]).taint()) == marked(["app.c"])
