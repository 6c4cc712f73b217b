#include "marks.h"

struct pair { action first, second; };

TARGETS(nested)
struct outer { int number; struct { char tag; struct pair pair; } inner; } outer = {1, {'x', {nested_a, nested_b}}};
struct outer *outer_pointer = &outer;
void nested(void) {
    outer_pointer->inner.pair.first(HERE);
    outer.inner.pair.second(HERE);
}

TARGETS(columns) TARGET(columns_c) TARGET(columns_d)
struct row { const char *name; action open, close; };
struct row rows[] = {{"a", columns_a, columns_b}, {"b", columns_c, columns_d}, {0}};
void columns(void) {
    for (struct row *row = rows; row->name; row++) row->open(HERE);
    for (size_t i = 0; i < two; i++) rows[i].close(HERE);
}

TARGETS(sparse) TARGET(sparse_c)
struct row sparse_rows[300] = {[1] = {.close = sparse_a}, [2].open = sparse_b};
action sparse_table[256] = {[1] = sparse_c};
void sparse(void) {
    sparse_rows[one].close(HERE);
    sparse_rows[2].open(HERE);
    sparse_table[one](HERE);
}

TARGETS(grid) TARGET(grid_c)
action cells[2][3] = {{0, grid_a}, {0, 0, grid_b}}, flattened[2][3] = {{0, grid_a}, {0, 0, grid_b}};
struct pair cube[9][9][9] = {[1][2][0].second = grid_c};
void grid(void) {
    cells[one - 1][1](HERE);
    cells[one][2](HERE);
    for (size_t i = one; i < 6; i += 4) (&flattened[0][0])[i](HERE);
    cube[one][two][zero].second(HERE);
}

TARGETS(chained)
struct link { struct link *next; action run; };
struct link last = {0, chained_b}, head = {&last, chained_a};
action *into_member = &last.run;
void chained(void) {
    head.run(HERE);
    head.next->run(HERE);
    (*into_member)(HERE);
}

TARGETS(variants)
struct variant { int tag; union { char small; double real; struct { int id; action run; } job; } as; action after; };
struct variant choices[] = {{0, {.small = 1}, variants_a}, {1, {.job = {2, variants_b}}}};
void variants(void) {
    choices[zero].after(HERE);
    choices[one].as.job.run(HERE);
}

TARGETS(literals) TARGET(literals_c)
struct pair *file_literal = &(struct pair){.second = literals_c};
void run_literal(const struct pair *pair) { pair->second(HERE); }
void literals(void) {
    run_literal(&(struct pair){literals_a, literals_b});
    file_literal->second(HERE);
    ((action[]){literals_a, literals_b})[0](HERE); // and others
}

KIND(locals) {
    struct { long padding[40]; struct pair pair; } mostly_zero = {.pair = {locals_a, locals_b}};
    struct row constant = {"", locals_b, locals_a};
    static struct pair kept = {locals_a, locals_b};
    mostly_zero.pair.second(HERE);
    constant.close(HERE);
    kept.first(HERE);
}

TARGETS(flexible)
struct counted { action first; action rest[]; } counted = {flexible_a, {0, 0, flexible_b}};
void flexible(void) {
    counted.first(HERE);
    counted.rest[two](HERE);
}

TARGETS(integers)
uintptr_t numbers[] = {(uintptr_t)integers_a, (uintptr_t)integers_b + 1};
void integers(void) {
    ((action)numbers[0])(HERE);
    ((action)(numbers[1] - 1))(HERE);
}

/* Optimised, this is a table of distances from the table. */
TARGETS(switched)
static const struct pair p0 = {switched_a}, p1 = {switched_a, switched_b}, p2 = {switched_b}, p3 = {0, switched_b};
const struct pair *pick(size_t which) {
    switch (which) { case 0: return &p0; case 1: return &p1; case 2: return &p2; case 3: return &p3; }
    return 0;
}
void switched(void) { pick(one)->second(HERE); }

/* The linker gathers a section's variables into an array. */
TARGETS(sections)
static const struct link plug_a __attribute__((used, section("plugs"))) = {0, sections_a};
const struct link plug_b __attribute__((section("plugs"))) = {0, sections_b};
extern const struct link __start_plugs[], __stop_plugs[];
void sections(void) {
    for (const struct link *plug = __start_plugs; plug < __stop_plugs; plug++) plug->run(HERE); // and others
}

TARGETS(startup)
action set_early;
_Thread_local struct pair per_thread = {0, startup_b};
__attribute__((constructor)) static void early(void) { set_early = startup_a; }
__attribute__((destructor)) static void late(void) { per_thread.second(HERE); }

int main(void) {
    set_early(HERE);
    nested(), columns(), sparse(), grid(), chained(), variants(), literals(), locals(), flexible(), integers();
    switched(), sections();
}
