#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct list { struct list *next; char *text; };
char *buffer;

void at_once(void) {
    struct list *list = malloc(sizeof *list);
    list->next = NULL; // FINDING `malloc` on line 9
    list->text = NULL;
}
void tested(void) {
    struct list *list = malloc(sizeof *list);
    if (!list)
        return;
    list->next = NULL;
}
void tested_too_late(const char *text) {
    char *copy = calloc(8, 1);
    strcpy(copy, text); // FINDING `calloc`
    if (copy == NULL)
        abort();
}
void tested_on_one_path(int careful) {
    char *text = malloc(8);
    if (careful && !text)
        return;
    text[1] = 0; // FINDING
}
void in_a_member(struct list *list) {
    list->text = strdup("a");
    list->text[0] = 0; // FINDING `strdup`
}
void in_a_global(void) {
    buffer = malloc(8);
    *buffer = 0; // FINDING
}
void appended(struct list *last, int count) {
    while (count--) {
        last->next = malloc(sizeof *last);
        if (last->next == NULL)
            return;
        last = last->next;
    }
}
void asserted(void) {
    char *text = malloc(8), *copy = text;
    assert(text);
    *copy = 0;
}

static void die(void) { exit(1); }
static void require(void *memory) { if (!memory) die(); }
static void *allocate_or_die(void) {
    void *memory = malloc(8);
    if (__builtin_expect(!memory, 0))
        die();
    return memory;
}
static void *allocate_or_count(void) {
    static int failures;
    void *memory = malloc(8);
    if (!memory)
        failures++;
    return memory;
}
void through_wrappers(void) {
    char *sure = allocate_or_die(), *unsure = allocate_or_count(), *required = malloc(8);
    *sure = 0;
    *unsure = 0; // FINDING `allocate_or_count`
    require(required);
    *required = 0;
}

int failures;
void goes_on_after_the_test(void) {
    char *text = malloc(8);
    if (!text)
        failures++;
    *text = 0; // FINDING
}
void tested_the_wrong_way(void) {
    char *text = malloc(8);
    if (text == NULL)
        *text = 0; // FINDING
}
void compared_with_another(void) {
    char *text = malloc(8);
    if (text != buffer)
        *text = 0; // FINDING
}
void tested_through_a_flag(void) {
    char *text = malloc(8);
    int failed = 0;
    if (!text)
        failed = 1;
    if (!failed)
        *text = 0;
}
void replaced(struct list *list) {
    char *text = malloc(8);
    if (!text)
        text = buffer;
    *text = 0;
    list->text = malloc(8);
    list = list->next;
    *list->text = 0;
}
