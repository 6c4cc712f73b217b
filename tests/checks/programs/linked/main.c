#include "../marks.h"

TARGET(twin)
static action chosen = twin;

void overridden(int line) __attribute__((weak));
void overridden(int line) { printf("%d weak\n", line); }
void absent(int) __attribute__((weak));
TARGET(default_hook)
action hook __attribute__((weak)) = default_hook;

extern action table[], shared;
extern struct hidden *opaque;
void second_name(int), dispatched(int), run_twin(void), run_opaque(struct hidden *);
action volatile by_alias = second_name, by_weak = overridden, by_resolver = dispatched;

int main(void) {
    chosen(HERE);
    run_twin();
    by_alias(HERE);
    by_weak(HERE);
    hook(HERE);
    table[one](HERE);
    shared(HERE);
    run_opaque(opaque);
    dispatched(HERE);
    by_resolver(HERE);
    if (absent) absent(0);
}
