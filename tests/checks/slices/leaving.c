#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#define FAIL(text) do { message = text; goto fail; } while (0)
int input(void);

static void die(const char *message) {
    puts(message);                  // -helper
    exit(1);                        // +helper
}
_Noreturn static void stop(void) {
    puts("stopping");               // -declared
    abort();                        // +declared
}
static void require(int value, int noted) {
    printf("%d", noted);            // -helper
    if (value < 0)                  // +helper
        die("negative");            // +helper
}

void direct(void) {
    int bad = input();              // +direct >bad -before
    puts("before");                 // <before -bad
    if (bad) {                      // +direct
        puts("bad");                // -direct
        exit(1);                    // +direct +bad
    }
    puts("after");                  // <direct +bad
    if (input())                    // -direct
        stop();                     // -declared -direct
    int size = input();             // +asserted
    assert(size > 0);               // +asserted -declared
    puts("checked");                // <asserted
}

void declared(void) {
    if (input())                    // +declared
        stop();                     // +declared
    puts("alive");                  // <declared
}

void helper(void) {
    int value = input();            // +helper >value
    int noted = 2;                  // -helper >noted
    puts("before");                 // -value
    require(value, noted);          // +helper +value
    puts("after");                  // <helper +value -noted
    require(input(), 0);            // -helper
}

void macro(void) {
    const char *message = "";       // -macro
    if (input())                    // +macro
        FAIL("bad");                // +macro
    puts("fine");                   // <macro
fail:
    puts(message);                  // -macro
}

int main(void) {
    switch (input()) {
    case 0: direct(); break;        // -helper
    case 1: declared(); break;
    case 2: helper(); break;        // +helper
    case 3: macro();
    }
}
