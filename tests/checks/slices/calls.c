#include <stdarg.h>
#include <stdio.h>
int input(void);
int seeded = 7;                     // +initial >seeded
int replaced = 8;                   // -replaced
int counter;
int slot;

static int twice(int value) {       // >parameter
    counter++;                      // -value -parameter
    return 2 * value;               // +value +nested +argument +parameter
}
static int outer(int value) { return twice(value) + 1; }    // +nested -value
static int first(int a, int b) { return a; }
static void put(int *out, int value) { *out = value; }      // +out
static void keep(int value) { slot = value; }               // +global
static int fetch(void) { return slot; }                     // +global
static void show(void) { printf("%d", slot); }              // +shown
static void reset(void) { slot = 0; }                       // -shown

void by_value(void) {
    int a = 1;                      // +value -nested >argument
    int b = 2;                      // -value +nested -argument
    int x = twice(a);               // +value -nested +argument
    int y = outer(b);               // -value +nested -argument
    printf("%d", x);                // <value +argument +parameter
    printf("%d", y);                // <nested -argument +parameter
    int used = 3;                   // +first
    int unused = 4;                 // -first
    int z = first(used, unused);    // +first
    printf("%d", z);                // <first
}

void by_pointer(void) {
    int a = 1;                      // +out
    int b = 2;                      // -out
    int x, y;
    put(&x, a);                     // +out
    put(&y, b);                     // -out
    printf("%d", x);                // <out
}

void by_global(void) {
    int a = 1;                      // -global
    int b = 2;                      // +global
    keep(a);                        // -global
    int x = fetch();                // -global
    keep(b);                        // +global
    int y = fetch();                // +global
    keep(x);                        // -global
    printf("%d", y);                // <global
    slot = 5;                       // >shown
    show();                         // +shown
    reset();                        // -shown
    show();                         // -shown
    printf("%d", seeded);           // <initial +seeded
    replaced = 9;                   // +replaced -seeded
    printf("%d", replaced);         // <replaced
}

static int factorial(int n, int ignored) {
    if (n < 2)                                  // +recursive
        return 1;                               // +recursive +brace
    return n * factorial(n - 1, ignored + 1);   // +recursive +brace
}                                               // <brace
static int total(int count, ...) {
    va_list list;
    int sum = 0;                                // +variadic
    va_start(list, count);                      // +variadic
    while (count--)                             // +variadic
        sum += va_arg(list, int);               // +variadic
    va_end(list);
    return sum;                                 // +variadic
}
static int up(int a) { return a + 1; }          // +indirect
static int down(int a) { return a - 1; }        // +indirect
static int same(int a) { return a; }            // -indirect
static int next(void) {
    static int calls = 5;                       // +static
    return calls++;                             // +static
}

void others(void) {
    int n = 5;                      // +recursive
    int ignored = 6;                // -recursive
    int m = 7;                      // -recursive
    int f = factorial(n, ignored);  // +recursive
    int g = factorial(m, 0);        // -recursive
    printf("%d", f);                // <recursive
    int a = 1;                      // +variadic
    int b = 2;                      // -variadic
    int s = total(2, 0, a);         // +variadic
    int t = total(1, b);            // -variadic
    printf("%d", s);                // <variadic
    int (*step)(int) = up;          // +indirect
    int (*idle)(int) = same;        // -indirect
    if (input())                    // +indirect
        step = down;                // +indirect
    int start = 3;                  // +indirect
    int r = step(start);            // +indirect
    idle(r);                        // -indirect
    printf("%d", r);                // <indirect
    next();                         // +static
    int id = next();                // +static
    next();                         // -static
    printf("%d", id);               // <static
}

int main(void) {
    by_value();
    by_pointer();
    by_global();
    others();
}

struct large { long first, second, third; };

static long first_of(int count, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, count);
    return __builtin_va_arg(list, struct large).first; // <variadic_struct
}

long pass_a_large_struct(void) {
    struct large given;
    given.first = 1; // +variadic_struct
    return first_of(1, given);
}
