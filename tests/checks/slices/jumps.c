#include <stdio.h>
#define LEAVE break
int input(void);

void cases(void) {
    int x = 0;                      // +fall
    int y = 0;                      // -fall
    switch (input()) {              // +fall +last
    case 1:
        x = 1;                      // +fall -last
    case 2:
        x += 2;                     // +fall
        break;                      // +fall -last
    case 3:
        x = 3;                      // +fall -last
        if (y)                      // -last
            LEAVE;                  // -last
        y = 2;                      // -fall
        LEAVE;                      // +last
    default:
        y = 1;                      // -fall <last
    }
    printf("%d", x);                // <fall
}

void loop(void) {
    int sum = 0, skipped = 0;       // +loop
    for (int i = 0; i < 9; i++) {   // +loop
        if (input()) {              // +loop >guard
            skipped++;              // -loop +guard
            continue;               // +loop +guard >skip
        }
        if (input())                // +loop +skip
            break;                  // +loop
        sum += i;                   // +loop +skip
    }
    printf("%d", sum);              // <loop +skip
    puts("after");                  // <after -skip -guard
    while (1) {
        if (input())                // -after
            break;                  // -after
    }
}

int early(int a, int b) {
    if (a)                          // +early +result
        return -1;                  // +early +result
    if (b) {                        // +early
        puts("b");                  // -early -result
        goto out;                   // +early
    }
    puts("reached");                // <early -result
    if (input())                    // -early +result
        return 2;                   // -early +result
out:
    return 0;                       // -early +result
}                                   // -early -result

void silent(int a) {
    if (a) {                        // +silent
        puts("a");                  // -silent
        return;                     // +silent
    }
    puts("reached");                // <silent
}

void backward(void) {
    int n = 0;                      // +again
again:
    n++;                            // +again
    if (input())                    // +again
        goto again;                 // +again
    printf("%d", n);                // <again
}

int main(void) {
    cases();
    loop();
    int a = input();                // +early
    int result = early(a, 0);       // +early +result
    silent(1);                      // +silent -early
    backward();
    return result;                  // <result
}

#define give_up(code) do { status = code; goto end; } while (0)

int through_a_macro(int size) {
    int status = 0; // -after_macro
    int kept = 0; // +after_macro
    if (size > 8)
        give_up(1); // +after_macro
    if (size > 4)
        status = 2; // -after_macro
    else
        status = 3; // -after_macro
    kept = size;
end:
    return kept; // <after_macro
}
