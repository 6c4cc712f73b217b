/* A set of pairs of numbers, not both 0. Its table is the file PAIRS_FILE, mapped into every process of a workload, so
   nothing is lost when a program forks, starts itself, or leaves without running its exit handlers. */
#include <assert.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic uint64_t *slots;

__attribute__((constructor(101))) static void map_pairs(void) {
    int file = open(PAIRS_FILE, O_RDWR);
    slots = mmap(0, PAIRS_CAPACITY * sizeof *slots, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    assert(slots != MAP_FAILED);
    close(file);
}

static void record_pair(uint32_t first, uint32_t second) {
    uint64_t pair = (uint64_t)second << 32 | first, home = (uint64_t)first * 40503 + (uint64_t)second * 1000003;
    for (uint64_t probe = 0; probe < PAIRS_CAPACITY; probe++) {
        _Atomic uint64_t *slot = &slots[(home + probe) % PAIRS_CAPACITY];
        uint64_t held = *slot;
        if ((!held && atomic_compare_exchange_strong(slot, &held, pair)) || held == pair)
            return;
    }
    assert(!"the table has room for every pair");
}
