/* The run-time half of -fsanitize-coverage=indirect-calls. At exit it writes `calls.txt`, with a line for each
   distinct pair: an address within the calling instruction, and the callee's name. */
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

/* The address-taken functions, up to a null name. It is added to the program's IR, where statics can be named. */
extern const struct function {
    uintptr_t address;
    const char *name;
} recorded_functions[];

enum { CAPACITY = 1 << 16 };
static struct call {
    uintptr_t site, callee;
} calls[CAPACITY];
static unsigned call_count;

void __sanitizer_cov_trace_pc(void) {}

void __sanitizer_cov_trace_pc_indir(uintptr_t callee) {
    uintptr_t site = (uintptr_t)__builtin_return_address(0) - 1;
    size_t slot = (site * 31 + callee) % CAPACITY;
    for (; calls[slot].site; slot = (slot + 1) % CAPACITY)
        if (calls[slot].site == site && calls[slot].callee == callee)
            return;
    call_count++;
    assert(call_count < CAPACITY);
    calls[slot] = (struct call){site, callee};
}

__attribute__((destructor)) static void write_calls(void) {
    FILE *file = fopen("calls.txt", "w");
    assert(file);
    for (struct call *call = calls; call < calls + CAPACITY; call++) {
        if (!call->site)
            continue;
        const struct function *function = recorded_functions;
        while (function->name && function->address != call->callee)
            function++;
        assert(function->name && "every callee is among the address-taken functions");
        fprintf(file, "%#jx %s\n", (uintmax_t)call->site, function->name);
    }
    fclose(file);
}
