#include <stdarg.h>

#include "marks.h"

struct pair { action first, second; };
struct wide { long numbers[4]; action run; };

void run_all(int count, ...) {
    va_list list;
    va_start(list, count);
    while (count--) va_arg(list, action)(HERE);
    va_end(list);
}
KIND(variadic) { run_all(9, variadic_a, variadic_a, variadic_a, variadic_a, variadic_a, variadic_a, variadic_a, variadic_a, variadic_b); }

void run_pair(int unused, ...) {
    va_list list;
    va_start(list, unused);
    va_arg(list, struct pair).second(HERE); // and others
    va_end(list);
}
void run_wide(int unused, ...) {
    va_list list;
    va_start(list, unused);
    va_arg(list, struct wide).run(HERE);
    va_end(list);
}
KIND(variadic_structs) {
    void (*volatile through_pointer)(int, ...) = run_wide;
    run_pair(0, (struct pair){variadic_structs_a, variadic_structs_b});
    through_pointer(0, (struct wide){{0}, variadic_structs_a});
}

void take_copy(va_list given) {
    va_list copy;
    va_copy(copy, given);
    va_arg(copy, action)(HERE);
    va_end(copy);
}
void forward(int unused, ...) {
    va_list list;
    va_start(list, unused);
    take_copy(list);
    va_end(list);
}
void give_back(action given, ...) {
    va_list list;
    va_start(list, given);
    *va_arg(list, action *) = given;
    va_end(list);
}
KIND(lists) {
    action got;
    forward(0, lists_a);
    give_back(lists_b, &got);
    got(HERE);
}

TARGETS(returned)
action choose_a(void) { return returned_a; }
action choose_b(void) { return returned_b; }
action (*chooser(int which))(void) { return which ? choose_a : choose_b; }
void returned(void) {
    for (size_t i = 0; i < two; i++) chooser(i)()(HERE);
    choose_a()(HERE);
}

void old_style(line, run) short line; action run; { RAN(line); run(HERE); }
void declared_late();
KIND(unprototyped) {
    void (*volatile any)() = old_style;
    any(HERE, unprototyped_a);
    declared_late(unprototyped_b);
}
void declared_late(action run) { run(HERE); }

int _setjmp(void *) __attribute__((returns_twice));
void _longjmp(void *, int);
long long landing[64];
KIND(jumps) {
    action volatile later = 0;
    if (_setjmp(landing)) return later(HERE);
    later = jumps_a;
    _longjmp(landing, 1);
}

KIND(threaded) {
    static void *const labels[] = {&&set, &&call, &&done};
    action chosen = 0;
    size_t step = zero;
    goto *labels[step++];
set:
    chosen = threaded_a;
    goto *labels[step++];
call:
    chosen(HERE);
    goto *labels[step++];
done:;
}

void on_leaving(action *run) { (*run)(HERE); }
KIND(cleanup) { __attribute__((cleanup(on_leaving))) action guard = cleanup_a; }

KIND(assembly) {
    action first = assembly_a, second = assembly_b, third = assembly_a;
    __asm__("" : "+r"(first), "+r"(second));
    __asm__("" : "+r"(third));
    second(HERE); // and others
    third(HERE);
}

KIND(atomics) {
    static action exchanged, compared;
    static uintptr_t marked;
    action expected = 0;
    __atomic_exchange_n(&exchanged, atomics_a, __ATOMIC_SEQ_CST);
    __atomic_exchange_n(&exchanged, 0, __ATOMIC_SEQ_CST)(HERE);
    __sync_bool_compare_and_swap(&compared, 0, atomics_b);
    __atomic_compare_exchange_n(&compared, &expected, 0, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    expected(HERE);
    __atomic_fetch_or(&marked, (uintptr_t)atomics_a, __ATOMIC_SEQ_CST);
    ((action)__atomic_load_n(&marked, __ATOMIC_SEQ_CST))(HERE);
}

struct versioned { _Alignas(2 * sizeof(action)) uintptr_t version; action run; } top, swapped;
KIND(double_words) {
    struct versioned expected = {0}, wanted = {1, double_words_a}, seen = {0}, other = {1, double_words_b}, old;
    __atomic_compare_exchange(&top, &expected, &wanted, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    top.run(HERE);
    __atomic_compare_exchange(&top, &seen, &(struct versioned){0}, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    seen.run(HERE);
    swapped.run = double_words_b;
    __atomic_exchange(&swapped, &(struct versioned){0}, &old, __ATOMIC_SEQ_CST);
    old.run(HERE);
}

int main(void) {
    variadic(), variadic_structs(), lists(), returned(), unprototyped(), jumps(), threaded(), cleanup(), assembly();
    atomics(), double_words();
}
