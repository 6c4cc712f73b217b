/* Marks name lines but not files, so these lines start after those of main.c. */
#include "../marks.h"
#line 100

TARGET(twin) TARGET(strong_hook) TARGET(in_table) TARGET(through_alias) TARGET(in_opaque) TARGET(resolved)
static action chosen = twin;
void run_twin(void) { chosen(HERE); }

void first_name(int line) { RAN(line); }
void second_name(int) __attribute__((alias("first_name")));
void overridden(int line) { RAN(line); }
action hook = strong_hook, table[] = {0, in_table}, original = through_alias;
extern action shared __attribute__((alias("original")));

struct hidden { int id; action run; } *opaque = &(struct hidden){1, in_opaque};
void run_opaque(struct hidden *hidden) { hidden->run(HERE); }

static action resolve(void) { return resolved; }
void dispatched(int) __attribute__((ifunc("resolve")));
