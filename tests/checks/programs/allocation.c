#include "marks.h"

struct box { long id; action run; };
void abort(void);

#define TWO_BOXES(name, make) \
    TARGETS(name) \
    struct box *name##_first, *name##_second; \
    void name##_fill(void) { \
        name##_first = make(sizeof(struct box)), name##_second = make(sizeof(struct box)); \
        name##_first->run = name##_a, name##_second->run = name##_b; \
    } \
    void name(void) { name##_fill(), name##_first->run(HERE); }

void *checked(size_t size) {
    void *made = malloc(size);
    if (!made) abort();
    return made;
}
void *cleared(size_t size) { return memset(checked(size), 0, size); }
TWO_BOXES(wrapped, checked)
TWO_BOXES(nested, cleared)

void *(*library_hook)(size_t) = malloc;
void *through_hook(size_t size) { return library_hook(size); }
TWO_BOXES(hooked, library_hook)
TWO_BOXES(wrapped_hook, through_hook)

void *own(size_t size) { return malloc(size); }
void *(*own_hook)(size_t) = own;
TWO_BOXES(own_hooked, own_hook)
TWO_BOXES(own_direct, own)

void *deep(size_t size) { return cleared(size); }
void *(*deep_hook)(size_t) = deep;
TWO_BOXES(deep_hooked, deep_hook)

void *retrying(size_t size) {
    void *made = malloc(size);
    return made ? made : retrying(size);
}
TWO_BOXES(recursive, retrying)

uintptr_t as_number(size_t size) { return (uintptr_t)malloc(size); }
uintptr_t (*number_hook)(size_t) = as_number;
TWO_BOXES(numbered, (void *)number_hook)

void *with_header(size_t size) {
    size_t *made = malloc(size + sizeof *made);
    *made = size;
    return made + 1;
}
TWO_BOXES(headed, with_header)

int into(void **result, size_t size) { return !(*result = malloc(size)); }
void *by_argument(size_t size) {
    void *made;
    return into(&made, size) ? 0 : made;
}
TWO_BOXES(out_parameter, by_argument) // and others

struct box *construct(action run) {
    struct box *box = checked(sizeof *box);
    box->run = run;
    return box;
}
KIND(constructed) {
    struct box *first = construct(constructed_a), *second = construct(constructed_b);
    first->run(HERE);
    second->run(HERE);
}

_Alignas(16) char pool[512];
size_t used;
void *bump(size_t size) { return &pool[(used += size) - size]; }
struct other { action run; long a, b; };
KIND(arena) {
    struct box *box = bump(sizeof *box);
    struct other *other = bump(sizeof *other);
    box->run = arena_a, other->run = arena_b;
    box->run(HERE);
    other->run(HERE);
}

void *spare;
void *reuse(size_t size) {
    void *made = spare;
    if (!made) return malloc(size);
    spare = *(void **)made;
    return made;
}
void release(void *block) { *(void **)block = spare, spare = block; }
KIND(free_list) {
    struct box *box = reuse(sizeof *box);
    box->run = free_list_a;
    release(box);
    ((struct box *)reuse(sizeof *box))->run(HERE);
}

struct vector { char *bytes; size_t count, size; };
void push(struct vector *vector, const void *item) {
    vector->bytes = realloc(vector->bytes, (vector->count + 1) * vector->size);
    memcpy(vector->bytes + vector->count++ * vector->size, item, vector->size);
}
void *item(struct vector *vector, size_t index) { return vector->bytes + index * vector->size; }
struct handler { action open, close; int id; };
KIND(generic_vector) {
    struct vector vector = {0, 0, sizeof(struct handler)};
    push(&vector, &(struct handler){generic_vector_a, generic_vector_b});
    ((struct handler *)item(&vector, 0))->close(HERE);
}

struct entry { struct entry *next; size_t key; void *value; };
void insert(struct entry **buckets, size_t key, void *value) {
    struct entry *entry = checked(sizeof *entry);
    *entry = (struct entry){buckets[key % 8], key, value};
    buckets[key % 8] = entry;
}
void *find(struct entry **buckets, size_t key) {
    struct entry *entry = buckets[key % 8];
    while (entry->key != key) entry = entry->next;
    return entry->value;
}
KIND(hash_table) {
    struct entry **buckets = calloc(8, sizeof *buckets);
    insert(buckets, 1, hash_table_a), insert(buckets, 9, hash_table_b);
    for (size_t key = one; key < 10; key += 8) ((action)find(buckets, key))(HERE);
}

KIND(grown) {
    struct handler *old = malloc(sizeof *old), *new;
    old->open = grown_a, old->close = grown_b;
    new = realloc(old, 40 * sizeof *old);
    new[39] = new[zero];
    new[39].close(HERE);
}

void run_last(size_t width, struct handler rows[][width]) { rows[1][width - 1].close(HERE); }
KIND(on_the_stack) {
    struct handler rows[two][two], *more = __builtin_alloca(two * sizeof *more);
    rows[1][1].open = more[1].close = on_the_stack_a, rows[1][1].close = more[1].open = on_the_stack_b;
    run_last(two, rows);
    more[one].close(HERE);
}

KIND(aligned) {
    struct handler *handler = (void *)(((uintptr_t)malloc(128) + 63) & ~(uintptr_t)63);
    handler->open = aligned_a, handler->close = aligned_b;
    handler[zero].close(HERE);
}

int main(void) {
    wrapped(), nested(), hooked(), wrapped_hook(), own_hooked(), own_direct(), deep_hooked(), recursive(), numbered();
    headed(), out_parameter(), constructed(), arena(), free_list(), generic_vector(), hash_table(), grown();
    on_the_stack(), aligned();
}
