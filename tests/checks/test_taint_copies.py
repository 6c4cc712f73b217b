"""Whether a copy fits its buffer, and whether input was validated."""

import pytest

from tests.c.projects import project  # noqa: F401
from tests.checks.taint_marks import check

pytestmark = pytest.mark.usefixtures("project")


def test_a_copy_is_held_against_the_buffer_that_it_fills():
    check("""#include <arpa/inet.h>
#include <math.h>
static size_t number(void) { return strtoul(getenv("NUMBER"), 0, 10); }
static char *text(void) { return getenv("TEXT"); }

static void unpack(char *wide, char *narrow, size_t length) {
    if (length > 200) return;
    memcpy(wide, text(), length);
    memcpy(narrow, text(), length); // unbounded-copy
}
static void put(char *to, size_t length) { memset(to, 0, length); }
static void bounds(size_t trusted) {
    char wide[200], narrow[20];
    size_t length = number();
    unpack(wide, narrow, length);
    if (length <= sizeof wide) put(wide, length);
    put(narrow, trusted);
    if (length <= sizeof wide) memcpy(wide, text(), length - 4); // unbounded-copy
    if (length <= sizeof wide && length >= 4) memcpy(wide, text(), length - 4);
    if (length <= sizeof wide) memcpy(wide + 4, text(), length); // unbounded-copy
}

static void *xmalloc(size_t size) { void *block = malloc(size); if (!block) abort(); return block; }
struct builder { char *data; size_t used, room; };
static void reserve(struct builder *builder, size_t more) {
    if (builder->used + more <= builder->room) return;
    while (builder->room < builder->used + more) builder->room = 2 * builder->room + 1;
    builder->data = realloc(builder->data, builder->room);
}
static void append(struct builder *builder, const char *more) {
    size_t length = strlen(more);
    reserve(builder, length);
    memcpy(builder->data + builder->used, more, length);
    builder->used += length;
}
static void append_blindly(struct builder *builder, const char *more) {
    memcpy(builder->data + builder->used, more, strlen(more)); // unbounded-copy
}
void build(struct builder *builder) { append(builder, text()), append_blindly(builder, text()); }
static void blocks(int count, char **words) {
    size_t length = number(), other = number(), total = 1;
    char *name = text(), *home = text();
    memcpy(malloc(length), name, length);
    memcpy(xmalloc(other), name, length); // unbounded-copy
    if (length <= other) memcpy(xmalloc(other), name, length);
    memset(calloc(length, 4), 0, 4 * length);
    memset(malloc(length), 0, 4 * length); // unbounded-copy
    strcpy(xmalloc(strlen(name) + 1), name);
    strcpy(malloc(strlen(name)), name); // unbounded-copy
    strcpy(malloc(strlen(home) + 1), name); // unbounded-copy
    sprintf(malloc(strlen(home) + strlen(name) + 2), "%s/%s", home, name);
    sprintf(malloc(strlen(home) + 20), "%s/%s", home, name); // unbounded-copy
    char on_stack[other], small[32], *either = length <= sizeof small ? small : malloc(length);
    memcpy(on_stack, name, other);
    memcpy(on_stack, name, length); // unbounded-copy
    memcpy(either, name, length);
    for (int at = 0; at < count; at++) total += strlen(words[at]);
    char *joined = calloc(total, 1);
    for (int at = 0; at < count; at++) strcat(joined, words[at]);
}

static ssize_t receive(char *to, size_t most) { return recv(0, to, most, 0); }
static void fill(char *to, size_t size) {
    for (ssize_t got; size; to += got, size -= got)
        if ((got = read(0, to, size)) <= 0) exit(1);
}
static void overfill(char *to, size_t size) { read(0, to, size); } // unbounded-copy
static void reads(void) {
    char packet[256], same[256], small[32];
    ssize_t got = receive(packet, sizeof packet);
    if (got <= 0) return;
    memcpy(same, packet, got);
    memcpy(small, packet, got); // unbounded-copy
    size_t length = number();
    if (length > got) return;
    memcpy(same, packet, length);
    fill(packet, length);
    overfill(small, sizeof packet);
    for (size_t used = 0; (got = read(0, small, sizeof small)) > 0; used += got)
        memcpy(same + used, small, got); // unbounded-copy
    for (size_t used = 0; (got = read(0, small, sizeof small)) > 0 && got <= sizeof same - used; used += got)
        memcpy(same + used, small, got);
}

static void sums(int count) {
    char first[16], last[16], wide[32] = "", narrow[24] = "", tight[16], many[99] = "";
    fgets(first, sizeof first, stdin), fgets(last, sizeof last, stdin);
    strcat(wide, first), strcat(wide, " "), strcat(wide, last);
    strcat(narrow, first);
    strcat(narrow, last); // unbounded-copy
    strcpy(tight, first);
    strcat(tight, ".txt"); // unbounded-copy
    while (count--) strcat(many, first); // unbounded-copy
    if (strlen(many) + strlen(last) < sizeof many) strcat(many, last);
    strcpy(narrow, "> ");
    snprintf(narrow + 2, sizeof narrow - 2, "%s", text());
    snprintf(narrow + 2, sizeof wide - 2, "%s", text()); // unbounded-copy
    strncat(narrow, text(), sizeof narrow); // unbounded-copy
}

static void printed(void) {
    char line[64], copy[64];
    int length = snprintf(line, sizeof line, "name=%s", text());
    memcpy(copy, line, length); // unbounded-copy
    snprintf(line + length, sizeof line - length, ";"); // unbounded-copy
    if (length < 0 || length >= sizeof line) return;
    memcpy(copy, line, length);
    snprintf(line + length, sizeof line - length, ";");
}

static void measured(void) {
    char line[128], same[128], small[16], *name = text(), *end = name;
    size_t all = 0, some = 0;
    while (name[all] && name[all] != ':') all++;
    memcpy(small, name, all); // unbounded-copy
    while (some < sizeof small && name[some]) some++;
    memcpy(small, name, some);
    while (*end && *end != ' ') end++;
    memcpy(small, name, end - name); // unbounded-copy
    memcpy(small, name, strnlen(name, sizeof small));
    memcpy(small, name, strnlen(name, sizeof line)); // unbounded-copy
    fgets(line, sizeof line, stdin);
    for (all = 0; line[all];) all++;
    memcpy(same, line, all + 1);
    memcpy(same, line, strlen(line) - strcspn(line, "="));
    if (strlen(name) >= sizeof small) return;
    strcpy(small, strchr(name, '=') + 1);
}

struct client { char input[256]; size_t used; unsigned short length; };
static unsigned word(const unsigned char *at) { return at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3]; }
static void parsed(struct client *client) {
    char same[256], small[32];
    client->used += recv(0, client->input + client->used, sizeof client->input - client->used, 0);
    char *end = memchr(client->input, '\\n', client->used);
    if (!end) return;
    memcpy(same, client->input, client->used);
    memcpy(small, client->input, end - client->input); // unbounded-copy
    recv(0, &client->length, 2, 0);
    if (ntohs(client->length) < sizeof small) memcpy(small, same, ntohs(client->length));
    int length = word(same);
    if (length > 32) return;
    memcpy(small, same, length); // unbounded-copy
    if (length >= 0) memcpy(small, same, length);
    memset(small, 0, lround(atof(same))); // unbounded-copy
}

static size_t least(size_t one, size_t other) { return one < other ? one : other; }
static int fits(size_t length, size_t room) { if (length >= room) return 0; return 1; }
static int is_short(const char *name) { return name && strlen(name) < 16; }
static void quit(void) { exit(1); }
static void die(const char *why) { puts(why); quit(); }
static void require(int holds) { if (!holds) die("bad"); }
static int parse(size_t *length) { *length = number(); return *length > 16 ? -1 : 0; }
struct request { size_t checked, raw; };
void admit(struct request *request) {
    size_t length = request->raw = number();
    if (fits(length, 16)) request->checked = length;
}
void serve(struct request *request) {
    char small[16];
    memset(small, 0, request->checked);
    memset(small, 0, request->raw); // unbounded-copy
}
static void helpers(void) {
    char small[16], *name = text();
    size_t length = number(), parsed;
    memset(small, 0, least(length, sizeof small));
    memset(small, 0, least(length, 17)); // unbounded-copy
    if (fits(length, sizeof small)) memset(small, 0, length);
    if (!fits(length, sizeof small)) memset(small, 0, length); // unbounded-copy
    if (is_short(name)) strcpy(small, name);
    if (parse(&parsed) == 0) memset(small, 0, parsed);
    memset(small, 0, parsed); // unbounded-copy
    if (__builtin_expect(length <= 16, 1)) memset(small, 0, length);
    require(length <= 16);
    memset(small, 0, length);
    if ((length = number()) > sizeof small) length = sizeof small;
    memset(small, 0, length);
    if ((length = number()) > sizeof small) die("long");
    memset(small, 0, length);
}

int main(int argc, char **argv) {
    struct builder builder = {0};
    struct request request;
    void (*volatile steps[])() = {build, admit, serve};
    steps[0](&builder), steps[1](&request), steps[2](&request);
    bounds(argc), blocks(argc, argv), reads(), sums(argc), printed(), measured(), helpers();
    parsed(calloc(1, sizeof(struct client)));
}""")


def test_validation_counts_for_the_rules_that_it_protects_from():
    check("""#include <ctype.h>
static char *text(void) { return getenv("TEXT"); }
static const char *commands[] = {"date", "who", 0};
static int is_listed(const char *word, const char **list) {
    for (; *list; list++) if (!strcmp(*list, word)) return 1;
    return 0;
}
static void run(const char *command) { system(command); }
static void lists(void) {
    char *word = text(), *others[] = {"date", text(), 0};
    if (is_listed(word, commands)) system(word), run(word);
    if (!is_listed(word, commands)) system(word); // command-injection
    for (int at = 0; others[at]; at++) if (!strcmp(word, others[at])) system(word); // command-injection
    int is_found = 0;
    for (int at = 0; commands[at]; at++) if (!strcmp(word, commands[at])) is_found = 1;
    if (is_found) system(word);
    if (!strncmp(word, "date", 4)) system(word); // command-injection
    if (strcmp(word, "date")) word = "who";
    system(word);
}

static int is_plain(int byte) { return (byte >= 'a' && byte <= 'z') || strchr("-_.", byte); }
static _Bool is_name(const char *name) {
    for (const char *at = name; *at; at++) if (!is_plain(*at)) return 0;
    return 1;
}
static int is_printable(const char *name) {
    for (size_t at = 0, length = strlen(name); at < length; at++) if (!isprint(name[at])) return 0;
    return 1;
}
static int starts_well(const char *name) {
    for (int at = 0; at < 4; at++) if (!isalpha(name[at])) return 0;
    return 1;
}
static void loops(void) {
    char *name = text(), *end = name, line[64], small[8];
    if (is_name(name)) system(name), printf(name), unlink(name);
    if (is_name(name)) strcpy(small, name); // unbounded-copy
    if (is_printable(name)) system(name); // command-injection
    if (starts_well(name)) system(name); // command-injection
    while (isdigit(*end)) end++;
    system(name); // command-injection
    if (!*end) system(name);
    for (size_t at = 0; name[at]; at++) if (name[at] == ';') puts("odd");
    system(name); // command-injection
    for (size_t at = 0; at < strlen(name); at++) if (!isalnum(name[at]) && name[at] != '/') return;
    snprintf(line, sizeof line, "ls %s", name);
    system(line);
    strcat(name, text());
    system(name); // command-injection
}

static int has_only_letters(const char *name) {
    int is_good = 1;
    for (; *name; name++) if (!isalpha(*name)) is_good = 0;
    return is_good;
}
static int ends_in_letter(const char *name) {
    int is_good = 1;
    for (; *name; name++) if (isalpha(*name)) is_good = 1; else is_good = 0;
    return is_good;
}
static int is_host(const char *name) {
    if (!*name) return 0;
    for (size_t at = 0; name[at]; at++) {
        unsigned char byte = name[at];
        if (!isalnum(byte) && byte != '.') return 0;
    }
    return 1;
}
static void ping(const char *host) { char line[64]; snprintf(line, sizeof line, "ping %s", host); system(line); }
static const char *checked(const char *name) { return is_name(name) ? name : 0; }
static void replace(char *name, int with) { for (; *name; name++) if (!isalnum(*name)) *name = with; }
static void helpers(void) {
    char name[32];
    fgets(name, sizeof name, stdin);
    if (is_host(name)) ping(name);
    if (has_only_letters(name)) system(name);
    if (ends_in_letter(name)) system(name); // command-injection
    const char *good = checked(name);
    if (good) system(good);
    replace(name, ';');
    system(name); // command-injection
    replace(name, '_');
    system(name);
}

static void searches(void) {
    char *name = text();
    if (strspn(name, "abc.") == strlen(name)) system(name);
    if (!name[strspn(name, "abc;")]) system(name); // command-injection
    if (!name[strcspn(name, "%")]) printf(name);
    if (strspn(name, "abc")) system(name); // command-injection
    if (!strpbrk(name, ";|&$`<>\\n")) system(name);
    if (!strpbrk(name, ";|&$`<>")) system(name); // command-injection
    if (!strpbrk(name, ";|&$`<>\\n")) unlink(name); // path-traversal
    if (!strchr(name, ';')) system(name); // command-injection
    if (strstr(name, "..")) return;
    unlink(name);
}

int main(void) { lists(), loops(), helpers(), searches(), run("ls"); }""")


def test_a_terminator_at_the_end_that_nested_helpers_return_keeps_the_string():
    check("""char *append(char *to, char *from) { while (*from) *to++ = *from++; return to; }
char *add(char *to, char *from) { return append(to, from); }
char *add_word(char *to, char *from) { return add(to, from); }
int main(void) {
    char given[99], fixed[99];
    *add_word(given, getenv("WORD")) = 0;
    *add_word(fixed, "date") = 0;
    system(given); // command-injection
    system(fixed);
}""")


def test_a_whole_string_is_not_taken_to_fit_a_buffer_that_comes_from_far_up():
    check("""void first(char *to) { strcpy(to, getenv("NAME")); } // unbounded-copy
void second(char *to) { first(to); }
void third(char *to) { second(to); }
void fourth(char *to) { third(to); }
void fifth(char *to) { fourth(to); }
int main(void) { char name[8]; fifth(name); }""")


def test_a_callee_that_shortens_its_copy_of_a_struct_leaves_the_string_long():
    check("""struct note { char text[64]; };
void clear(struct note note) { strcpy(note.text, ""); }
int main(void) {
    char small[8];
    struct note note;
    strncpy(note.text, getenv("NOTE"), 63);
    clear(note);
    strcpy(small, note.text); // unbounded-copy
}""")
