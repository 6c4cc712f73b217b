/* Records pairs of a line that loads, and the line that last stored the first of those bytes. The program has one
   thread, and calls `record_read` or `record_write` after each access, with the line's number in a table from 1. */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdlib.h>

#include "record_pairs.h"

/* What is known of one byte. A library's writes are not announced, and show as a value that no longer matches. */
struct shadow {
    uint32_t line : 24, value : 8;
};

enum { ADDRESS_BITS = 48, PAGE_BITS = 24 };

static struct shadow *shadow_of(const uint8_t *byte) {
    static struct shadow *pages[1 << (ADDRESS_BITS - PAGE_BITS)];
    struct shadow **page = &pages[(uintptr_t)byte >> PAGE_BITS];
    if (!*page) {
        *page = mmap(0, sizeof **page << PAGE_BITS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert(*page != MAP_FAILED);
    }
    return *page + (uintptr_t)byte % (1 << PAGE_BITS);
}

/* The stack lies above all other memory. */
static int is_on_stack(const void *address) { return (uintptr_t)address > (uintptr_t)__builtin_frame_address(0); }

void record_write(const uint8_t *start, size_t size, uint32_t line) {
    if (!is_on_stack(start))
        for (const uint8_t *byte = start; byte < start + size; byte++)
            *shadow_of(byte) = (struct shadow){line, *byte};
}

void record_read(const uint8_t *start, size_t size, uint32_t line) {
    if (is_on_stack(start) || !line || !shadow_of(start)->line)
        return;
    for (const uint8_t *byte = start; byte < start + size; byte++)
        if (shadow_of(byte)->value != *byte)
            return;
    record_pair(line, shadow_of(start)->line);
}

/* Memory that is given back has no writer, so its next owner is not taken to read from its last. The linker's --wrap
   sends the program's calls here. */
static void forget(const uint8_t *start, size_t size) {
    for (const uint8_t *byte = start; byte < start + size; byte++)
        shadow_of(byte)->line = 0;
}

__typeof__(free) __real_free;
__typeof__(realloc) __real_realloc;
__typeof__(munmap) __real_munmap;

void __wrap_free(void *block) {
    forget(block, malloc_usable_size(block));
    __real_free(block);
}

void *__wrap_realloc(void *block, size_t size) {
    forget(block, malloc_usable_size(block));
    return __real_realloc(block, size);
}

int __wrap_munmap(void *start, size_t size) {
    forget(start, size);
    return __real_munmap(start, size);
}
