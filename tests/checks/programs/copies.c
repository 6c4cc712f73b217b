#include "marks.h"

struct one { action only; };
struct pair { action first, second; };
struct mixed { double real; action run; };
struct wide { long number; action first; char text[20]; action second; };
struct huge { action first; char text[5000]; action second; };
struct __attribute__((packed)) tight { char tag; action first; char text[19]; action second; };

struct one pass_one(struct one given) { return given; }
struct pair pass_pair(struct pair given) { return given; }
struct mixed pass_mixed(struct mixed given) { return given; }
struct wide pass_wide(struct wide given) { return given; }
KIND(by_value) {
    pass_one((struct one){by_value_a}).only(HERE);
    pass_pair((struct pair){by_value_a, by_value_b}).second(HERE);
    pass_mixed((struct mixed){1, by_value_a}).run(HERE);
    struct wide (*volatile pass)(struct wide) = pass_wide;
    struct wide back = pass((struct wide){1, by_value_a, "", by_value_b});
    back.first(HERE);
}

void assign_huge(struct huge *to, struct huge *from) { *to = *from; }
KIND(big) {
    static struct huge from, to;
    from.first = big_a, from.second = big_b;
    assign_huge(&to, &from);
    to.second(HERE); // and others
}

void assign_tight(struct tight *to, struct tight *from) { *to = *from; }
KIND(packed) {
    struct tight from = {1, packed_a, "", packed_b}, to;
    assign_tight(&to, &from);
    to.first(HERE);
    to.second(HERE);
}

KIND(counted) {
    struct pair from[3] = {{counted_a, counted_b}}, to[3];
    memcpy(to, from, one * sizeof *from);
    memmove(to + 1, to, two * sizeof *to);
    to[1].second(HERE);
}

KIND(serialized) {
    unsigned char buffer[64];
    struct pair from = {serialized_a, serialized_b};
    struct wide to;
    memcpy(buffer + 3 * one, &from.second, sizeof(action));
    memcpy(&to.first, buffer + 3 * one, sizeof(action));
    to.first(HERE);
}

/* The copy starts at one member and runs on into the next. */
struct shifted { long a, b, c; action first, second; };
void splice_pair(struct shifted *to, struct pair *from) { memcpy(&to->first, from, sizeof *from); }
KIND(spliced) {
    struct pair from = {spliced_a, spliced_b};
    struct shifted to[2];
    splice_pair(to, &from);
    to[zero].second(HERE);
}

#define COPY(name, unit, statement) \
    void name##_copy(unit *to, unit *from, size_t count) { for (size_t i = 0; i < count; i++) { statement; } } \
    KIND(name) { \
        struct pair from = {name##_a, name##_b}, to = {0}; \
        name##_copy((void *)&to, (void *)&from, one * sizeof to / sizeof(unit)); \
        to.second(HERE); \
    }
typedef uint32_t __attribute__((may_alias)) half;
typedef uintptr_t __attribute__((may_alias)) word;
typedef char __attribute__((vector_size(2 * sizeof(action)), aligned(1), may_alias)) vector;
COPY(indexed_bytes, char, to[i] = from[i]) // and others
COPY(walked_bytes, unsigned char, *to++ = *from++) // and others
COPY(swapped_bytes, char, char kept = *from; *from++ = *to; *to++ = kept) // and others
COPY(widened_bytes, unsigned char, int kept = from[i]; from[i] = to[i]; to[i] = kept) // and others
COPY(relayed_bytes, char, char first = from[i]; char second = first; to[i] = second) // and others
COPY(halves, half, to[i] = from[i]) // and others
COPY(swapped_halves, half, half kept = from[i]; from[i] = to[i]; to[i] = kept) // and others
COPY(short_copies, half, memcpy(to + i, from + i, sizeof *to)) // and others
COPY(words, word, *to++ = *from++) // and others
COPY(exclusive_words, word, to[i] ^= from[i]; from[i] ^= to[i]; to[i] ^= from[i]) // and others
COPY(vectors, vector, to[i] = from[i]) // and others

/* Optimised, this loop is gone. */
void copy_pair(half *to, half *from) { for (size_t i = 0; i < sizeof(struct pair) / sizeof *to; i++) to[i] = from[i]; }
KIND(unrolled) {
    struct pair from = {unrolled_a, unrolled_b}, to;
    copy_pair((void *)&to, (void *)&from);
    to.second(HERE); // and others
}

int main(void) {
    by_value(), big(), packed(), counted(), serialized(), spliced(), indexed_bytes(), walked_bytes(), swapped_bytes();
    widened_bytes(), relayed_bytes(), halves(), swapped_halves(), words(), exclusive_words(), vectors();
    short_copies(), unrolled();
}
