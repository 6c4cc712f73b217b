/* The run-time half of -pg. It records pairs of an address within the calling instruction, or 0 if that lies in a
   shared library, and an address within the callee. Both this file and the program need frame pointers. */
#include "record_pairs.h"

void mcount(void) {
    uintptr_t site = (uintptr_t)__builtin_return_address(1) - 1;
    record_pair(site > UINT32_MAX ? 0 : site, (uintptr_t)__builtin_return_address(0) - 1);
}
