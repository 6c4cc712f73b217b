/* The run-time half of -fsanitize-coverage=indirect-calls. It records pairs of an address within the calling
   instruction, and the callee's index in `recorded_functions`. */
#include "record_pairs.h"

/* The address-taken functions, up to a null. It is added to the program's IR, where statics can be named. */
extern const uintptr_t recorded_functions[];

void __sanitizer_cov_trace_pc(void) {}

void __sanitizer_cov_trace_pc_indir(uintptr_t callee) {
    static _Thread_local uint32_t guesses[4093];
    uint32_t *index = &guesses[callee % (sizeof guesses / sizeof *guesses)];
    if (recorded_functions[*index] != callee)
        for (*index = 0; recorded_functions[*index] != callee; ++*index)
            assert(recorded_functions[*index] && "every callee is among the address-taken functions");
    record_pair((uintptr_t)__builtin_return_address(0) - 1, *index);
}
