#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct packet { int kind; int parts[4]; int checksum; };
union word { struct { unsigned first, second; } whole; unsigned short halves[4]; struct { short a, b, c, d; } named; };
void control(int, uintptr_t);
static int weight;

static void convert(const char *text) { strtod(text, NULL); }       // +failed
static void discard(void) { random(); }                             // +drawn
static int heavier(const void *a, const void *b) { return weight * (*(const int *)a - *(const int *)b); }

void state(void) {
    char *words[3] = {"tool"};
    convert("1");                           // -failed
    errno = 0;                              // +failed
    int length = strlen("1e999");           // -failed
    convert("1e999");                       // +failed
    printf("%d", errno);                    // <failed
    discard();                              // +drawn
    printf("%ld", random());                // <drawn
    words[1] = "-w3";                       // +option
    getopt(2, words, "w:");                 // +option
    puts(optarg);                           // <option
}

void streams(void) {
    char one[8] = "1 2", other[8] = "3 4", skipped[2];
    FILE *first = fmemopen(one, 8, "r"), *second = fmemopen(other, 8, "r");
    fgets(skipped, 2, first);               // +next
    fgetc(second);                          // -next
    printf("%d", fgetc(first));             // <next
    FILE *out = fopen("a", "w");
    fputs("saved", out);                    // +stored
    fputs("shown", stderr);                 // -stored
    FILE *in = fopen("a", "r");
    printf("%d", fgetc(in));                // <stored
}

void extents(const char *text, int size) {
    struct packet packet = {0}, whole = {0}, front = {0};
    union word word = {0};
    memcpy(packet.parts, text, size);       // +element -beyond
    printf("%d", packet.parts[3]);          // <element
    printf("%d", packet.checksum);          // <beyond
    memcpy(&whole.kind, text, size);        // +onward
    printf("%d", whole.checksum);           // <onward
    snprintf((char *)&front, 4, "%d", 1);   // -bounded
    printf("%d", front.checksum);           // <bounded
    sscanf(text, "%u", &word.whole.first);  // +upper -apart
    printf("%d", word.named.b);             // <upper
    printf("%d", word.named.c);             // <apart
    int setting = 0;
    control(1, (uintptr_t)&setting);        // +number
    printf("%d", setting);                  // <number
}

void order(char *argument) {
    int items[2] = {1, 2};
    weight = 1;                             // -sorted
    weight = -1;                            // +sorted
    qsort(items, 2, sizeof *items, heavier);    // +sorted
    weight = 0;                             // -sorted
    printf("%d", items[0]);                 // <sorted
    argument[0] = 'a';                      // +argument
    printf("%c", argument[0]);              // <argument
    argument[0] = 'b';                      // -argument
}

int main(int count, char **arguments) {
    state();
    streams();
    extents("abc", count);
    order(arguments[0]);
}
