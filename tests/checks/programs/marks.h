/* A marked call passes HERE, and its callee prints that line and its own name.
 *
 * The C library is declared here, so that the programs compile for targets whose headers are not installed. */
#include <stddef.h>
#include <stdint.h>

int printf(const char *, ...);
void *aligned_alloc(size_t, size_t);
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);

typedef void (*action)(int);

#define HERE __LINE__
#define RAN(line) printf("%d %s\n", line, __func__)
#define TARGET(name) static void name(int line) { RAN(line); }
/* Each kind has functions of its own, so that no other kind can make up for a miss. */
#define TARGETS(kind) TARGET(kind##_a) TARGET(kind##_b)
#define KIND(kind) TARGETS(kind) void kind(void)
#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

/* Numbers that the optimiser cannot know. */
static volatile size_t zero = 0, one = 1, two = 2;
