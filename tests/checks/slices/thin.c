#include <stdlib.h>
#include <string.h>

struct box { int size, other; struct box *next; };
int fallback = 4; // +thin_result

static int size_of(struct box *box) {
    return box->next->size; // +thin_result -thin_pointer
}

static int twice(int value) {
    return 2 * value; // +thin_result
}

int through_calls(int choice) {
    struct box *inner = malloc(sizeof *inner); // -thin_result
    struct box outer;
    int wanted = 7; // +thin_result
    inner->size = wanted; // +thin_result
    inner->other = 8; // -thin_result
    outer.next = inner; // -thin_result
    struct box *start = &outer; // -thin_result >thin_pointer
    int (*step)(int) = twice; // -thin_result
    int size = size_of(start); // +thin_result +thin_pointer
    int small = choice < 3; // -thin_result
    if (small) // -thin_result
        size = fallback; // +thin_result
    size = step(size); // +thin_result -thin_pointer
    return size; // <thin_result
}

int through_the_library(void) {
    char text[8], copy[8];
    int length = 4; // -thin_copied
    char *from = text; // -thin_copied -thin_measured
    char *to = copy; // -thin_copied
    text[0] = 'a'; // +thin_copied +thin_measured
    memcpy(to, from, length); // +thin_copied
    int count = strlen(from); // +thin_measured
    int first = copy[0]; // <thin_copied
    int total = count + 1; // <thin_measured
    return total + first;
}

char *within(char *text) {
    char *rest = text + 1; // +thin_inside
    char *colon = strchr(rest, ':'); // +thin_inside
    return colon; // <thin_inside
}

int by_index(void) {
    int table[2];
    int index = 1; // -thin_element -thin_chosen
    table[index] = 5; // +thin_element
    int chosen = index ? 3 : 4; // +thin_chosen
    int sum = chosen + 1; // <thin_chosen
    return table[index]; // <thin_element
}

int through_a_new_block(void) {
    int size = 8; // -thin_moved -thin_block
    int *old = malloc(size); // -thin_moved
    *old = 3; // +thin_moved
    int *moved = realloc(old, 2 * size); // +thin_block
    int *same = moved; // <thin_block
    return *moved; // <thin_moved
}
