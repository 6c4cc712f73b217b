"""The ways in which C programs decode, measure and check their input."""

import pytest

from tests.c.projects import project  # noqa: F401
from tests.checks.taint_marks import check

pytestmark = pytest.mark.usefixtures("project")


def test_a_number_that_is_stored_as_a_byte_is_text_again():
    check("""
static const signed char values[256] = {1, 2, 3};
static int pair(const char *in) { char digits[3] = {in[0], in[1]}; return strtol(digits, 0, 16); }
static void parse(char *out, const char *in) { for (; *in; in += 2) *out++ = pair(in); }
static void scan(char *out, const char *in) { for (unsigned byte; sscanf(in, "%2x", &byte); in += 2) *out++ = byte; }
static void decode(char *out, const char *in) { for (; *in; in += 2) *out++ = values[*in] << 2 | values[in[1]] >> 4; }
static void encode(char *out, const char *in) { for (; *in; in++) *out++ = "0123456789abcdef"[*in & 15]; }
int main(void) {
    char parsed[64], scanned[64], decoded[64], encoded[64], *query = getenv("QUERY");
    parse(parsed, query), scan(scanned, query), decode(decoded, query), encode(encoded, query);
    system(parsed); // command-injection
    system(scanned); // command-injection
    system(decoded); // command-injection
    system(encoded);
}""")


def test_mapped_files_and_names_that_others_choose_are_input():
    check("""#include <dirent.h>
#include <errno.h>
#include <netdb.h>
#include <sys/mman.h>
int main(int argc, char **argv) {
    system(mmap(0, 64, PROT_READ, MAP_PRIVATE, open("script", O_RDONLY), 0)); // command-injection
    system(strcpy(mmap(0, 64, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), "ls"));
    struct dirent *entry = readdir(opendir("."));
    system(entry->d_name); // command-injection
    unlink(entry->d_name);
    char host[256];
    getnameinfo(0, 0, host, sizeof host, 0, 0, 0);
    system(host); // command-injection
    printf(program_invocation_short_name); // format-string
    mkstemp(argv[1]); // path-traversal
}""")


def test_text_passes_through_sqlites_string_builder():
    check("""
void *sqlite3_str_new(void *), sqlite3_str_appendf(void *, const char *, ...);
char *sqlite3_str_finish(void *);
int sqlite3_exec(void *, const char *, void *, void *, char **);
int main(int argc, char **argv) {
    void *raw = sqlite3_str_new(0), *quoted = sqlite3_str_new(0);
    sqlite3_str_appendf(raw, "SELECT %s", argv[1]);
    sqlite3_str_appendf(quoted, "SELECT %Q", argv[1]);
    sqlite3_exec(0, sqlite3_str_finish(raw), 0, 0, 0); // sql-injection
    sqlite3_exec(0, sqlite3_str_finish(quoted), 0, 0, 0);
}""")


def test_a_count_that_was_read_is_a_length_up_to_what_was_asked_for():
    check("""
int main(void) {
    char packet[512], small[64], large[512], *line = 0;
    ssize_t count = recv(0, packet, sizeof packet, 0);
    memcpy(small, packet, count); // unbounded-copy
    memcpy(large, packet, count);
    for (size_t got = 0; got < 64;) got += read(0, small + got, 64 - got);
    size_t room = 0;
    memcpy(large, line, getline(&line, &room, stdin)); // unbounded-copy
}""")


def test_the_distance_to_a_separator_is_a_length():
    check("""
int main(void) {
    char line[512], small[64], large[512], *end = large + sizeof large, *at = large;
    fgets(line, sizeof line, stdin);
    char *colon = strchr(line, ':');
    memcpy(small, line, colon - line); // unbounded-copy
    memcpy(large, line, colon - line);
    snprintf(at, end - at, "%s", line);
    int length = colon - line;
    if (length < 64) memcpy(small, line, length);
    if (colon - line >= sizeof small) return 1;
    memcpy(small, line, colon - line);
    colon = strrchr(line, ':');
    memcpy(small, line, colon - line); // unbounded-copy
}""")


def test_a_length_may_fit_by_how_it_is_computed():
    check("""
int main(int argc, char **argv) {
    char small[64] = "", large[256], line[64];
    unsigned char *bytes = (unsigned char *)argv[1];
    size_t length = atol(argv[1]);
    memcpy(small, bytes, length % sizeof small);
    memcpy(small, bytes, length & 63);
    memcpy(small, bytes, length & 127); // unbounded-copy
    memcpy(small, bytes, atoi(argv[1]) % 64); // unbounded-copy
    memcpy(large, bytes, bytes[0]);
    memcpy(large, bytes, argv[1][0]); // unbounded-copy
    memcpy(large, bytes, bytes[0] << 8 | bytes[1]); // unbounded-copy
    fgets(line, sizeof line, stdin);
    memcpy(small, line, strlen(line) + 1);
    strncat(small, argv[1], sizeof small - strlen(small) - 1);
    strncat(small, argv[1], sizeof small - strlen(small)); // unbounded-copy
    strncat(small, argv[1], sizeof large - strlen(small) - 1); // unbounded-copy
    size_t used = strlen(small);
    snprintf(small + used, sizeof small - used, "%s", argv[1]);
    snprintf(small + length, sizeof small - used, "%s", argv[1]); // unbounded-copy
}""")


def test_room_counts_a_formats_own_text_and_a_block_of_constant_size():
    check("""
int main(int argc, char **argv) {
    char name[64], same[64], wider[69], *block = malloc(64), *zeroed = calloc(4, 8), *text = argv[1];
    fgets(name, sizeof name, stdin);
    sprintf(same, "%s", name);
    sprintf(same, "ping %s", name); // unbounded-copy
    sprintf(wider, "ping %s", name);
    sprintf(wider, "%s %s", name, name); // unbounded-copy
    sprintf(wider, "%s %s", "ping", name);
    char *other = argv[2];
    if (strlen(text) + strlen(other) + 2 <= sizeof same) sprintf(same, "%s/%s", text, other);
    strcpy(block, name);
    strcpy(zeroed, name); // unbounded-copy
    if (strlen(text) < 200) strcpy(block, text); // unbounded-copy
}""")


def test_a_test_counts_however_it_is_spelled():
    check("""
#define unlikely(test) __builtin_expect(!!(test), 0)
static void die(void) { exit(1); }
static void complain(void) { puts("too long"); }
int main(int argc, char **argv) {
    char small[16], *text = argv[1];
    if (!unlikely(strlen(text) >= 16)) strcpy(small, text);
    if (unlikely(!(strlen(text) < 16))) strcpy(small, text); // unbounded-copy
    if (strnlen(text, 16) != 16) strcpy(small, text);
    if (strnlen(text, 16) < 16) strcpy(small, text);
    if (strnlen(text, 8) < 16) strcpy(small, text); // unbounded-copy
    if (strnlen(text, 16) == 16) strcpy(small, text); // unbounded-copy
    size_t length;
    if ((length = strlen(text)) < 16) memcpy(small, text, length + 1);
    _Bool fits = strlen(text) < 16;
    if (fits) strcpy(small, text);
    text = argv[2];
    if (fits) strcpy(small, text); // unbounded-copy
    for (int at = 1; at < argc; at++) {
        if (strlen(argv[at]) >= 16) continue;
        strcpy(small, argv[at]);
        strcpy(small, argv[argc]); // unbounded-copy
        at++;
        strcpy(small, argv[at]); // unbounded-copy
    }
    if (strlen(text) >= 16) complain();
    strcpy(small, text); // unbounded-copy
    if (strlen(text) >= 16) die();
    strcpy(small, text);
}""")


def test_a_struct_that_is_returned_does_not_reach_the_next_call():
    check("""
struct view { const char *text; size_t length; };
static struct view view_of(const char *text) { return (struct view){text, strlen(text)}; }
static struct view read_view(void) { char *text = malloc(64); read(0, text, 64); return (struct view){text, 64}; }
int main(int argc, char **argv) {
    struct view given = view_of(argv[1]), fixed = view_of("ls");
    system(given.text); // command-injection
    system(fixed.text);
    system(read_view().text); // command-injection
}""")


def test_a_read_into_the_rest_of_a_member_stays_in_it():
    check("""
struct client { char input[512]; size_t used; char root[64]; };
static struct client clients[8];
static void fill(struct client *client) {
    client->used += recv(0, client->input + client->used, sizeof client->input - client->used, 0);
}
int main(int argc, char **argv) {
    struct client one = {.root = "/srv"};
    fill(&one);
    fill(&clients[argc]);
    chdir(one.root);
    chdir(one.input); // path-traversal
    chdir(clients[argc].root);
    chdir(clients[argc].input); // path-traversal
}""")


def test_a_test_of_one_argument_says_nothing_of_another():
    check("""
int main(int argc, char **argv) {
    char small[16];
    if (argc < 3 || strlen(argv[1]) >= sizeof small) return 1;
    strcpy(small, argv[1]);
    strcpy(small, argv[2]); // unbounded-copy
    if (!strcmp(argv[2], "start")) system(argv[2]);
    if (!strcmp(argv[2], "start")) system(argv[1]); // command-injection
    argv++;
    strcpy(small, argv[1]); // unbounded-copy
}""")


def test_each_of_hundreds_of_tested_variables_keeps_its_own_limit():
    copies = "".join(
        f"unsigned n{each} = atoi(argv[1]); if (n{each} <= {16 if each % 7 else 17}) memcpy(small, argv, n{each});"
        + ("\n" if each % 7 else " // unbounded-copy\n")
        for each in range(600)
    )
    check(f"int main(int argc, char **argv) {{\nchar small[16];\n{copies}}}")


def test_a_constant_selects_the_entry_of_a_table():
    check("""
    static const char *search(const char *text) { system(text); return text; } // command-injection
    static const char *maintain(const char *text) { system(text); return "date"; }
    static const char *report(const char *text) { popen(text, "r"); return "date"; } // command-injection
    static const struct { int kind; const char *(*run)(const char *); } table[] = {{0, search}, {1, maintain}};
    static const char *(*const others[])(const char *) = {search, report};
    static const char *dispatch(int kind, const char *text) { return table[kind].run(text); }
    static const char *choose(int kind, const char *text) { return others[kind](text); }
    int main(int argc, char **argv) {
        system(dispatch(0, argv[1])); // command-injection
        system(dispatch(1, "sync"));
        system(choose(1, argv[1]));
        choose(argc, argv[1]);
    }""")


def test_a_write_replaces_a_block_only_if_there_is_one_of_it():
    check("""
    static char *all[2];
    static void make(int at) { all[at] = malloc(64); }
    static void once(void) {
        char *line = malloc(64);
        fgets(line, 64, stdin), strcpy(line, "date");
        system(line);
    }
    int main(void) {
        char *each[2];
        for (int at = 0; at < 2; at++) each[at] = malloc(64), make(at);
        fgets(each[0], 64, stdin), strcpy(each[1], "date");
        system(each[0]); // command-injection
        fgets(all[0], 64, stdin), strcpy(all[1], "date");
        system(all[0]); // command-injection
        once(), once();
    }""")
