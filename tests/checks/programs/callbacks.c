/* Pointers that pass through the C library. */
#define _GNU_SOURCE
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "marks.h"

struct item { long key; action compare, found; };

int by_key(const void *left, const void *right) {
    ((const struct item *)right)->compare(HERE);
    return ((const struct item *)left)->key - ((const struct item *)right)->key;
}
KIND(sorted) {
    struct item items[] = {{2, sorted_a, sorted_b}, {1, sorted_a}}, key = {2};
    qsort(items, 2, sizeof *items, by_key);
    items[1].found(HERE);
    ((struct item *)bsearch(&key, items, 2, sizeof *items, by_key))->found(HERE);
}

int with_context(const void *left, const void *right, void *context) { return ((action)context)(HERE), 0; }
KIND(context) { qsort_r((int[]){1, 2}, 2, sizeof(int), with_context, context_a); }

int never_equal(const void *left, const void *right) { return 1; }
void visit(const void *node, VISIT order, int depth) { (*(struct item **)node)->found(HERE); }
KIND(tree) {
    void *root = 0;
    tsearch(&(struct item){1, tree_a, tree_b}, &root, never_equal);
    twalk(root, visit);
}

pthread_key_t key;
void forget(void *value) { ((struct item *)value)->found(HERE); }
void *work(void *given) {
    ((struct item *)given)->compare(HERE);
    pthread_setspecific(key, given);
    return malloc(sizeof(struct item));
}
void run_made(struct item *made) { made->found(HERE); }
KIND(threads) {
    pthread_t thread;
    void *made;
    struct item item = {1, threads_a, threads_b};
    pthread_key_create(&key, forget);
    pthread_create(&thread, 0, work, &item);
    pthread_join(thread, &made);
    ((struct item *)made)->found = threads_a;
    run_made(made);
}

TARGET(saved_handler)
void signals(void) {
    struct sigaction old;
    signal(SIGUSR1, saved_handler);
    signal(SIGUSR1, saved_handler)(HERE);
    sigaction(SIGUSR1, 0, &old);
    old.sa_handler(HERE);
}

void at_the_end(int status, void *given) { ((action)given)(HERE); }
KIND(exiting) { on_exit(at_the_end, exiting_a); }

KIND(events) {
    int ends[2], poller = epoll_create1(0);
    struct item item = {1, events_a, events_b};
    struct epoll_event wanted = {EPOLLOUT, {&item}}, ready;
    if (pipe(ends)) abort();
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[1], &wanted);
    epoll_wait(poller, &ready, 1, -1);
    ((struct item *)ready.data.ptr)->found(HERE);
}

void coroutine(action given) { given(HERE); }
KIND(contexts) {
    static char stack[1 << 16];
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, inner.uc_link = &outer;
    makecontext(&inner, (void (*)(void))coroutine, 1, contexts_a);
    swapcontext(&outer, &inner);
}

KIND(through_pointers) {
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    struct item from = {1, through_pointers_a, through_pointers_b}, *to;
    if (posix_memalign((void **)&to, 64, sizeof *to)) abort();
    copy(to, &from, sizeof from);
    to->found(HERE);
}

/* All entries of the table are one. */
TARGETS(unknown) TARGET(unknown_c) TARGET(unknown_d)
action kept[] = {unknown_c};
struct item template = {0, 0, unknown_d};
void enter(char *name, void *data) { hsearch((ENTRY){name, data}, ENTER); }
void *look_up(char *name) { return hsearch((ENTRY){name}, FIND)->data; }
void unknown(void) {
    struct item item = {1, unknown_a, unknown_b};
    hcreate(8);
    enter("item", &item), enter("kept", kept[zero]), enter("member", ((action *)&template)[two]);
    ((struct item *)look_up("item"))->found(HERE); // and others
    ((action)look_up("kept"))(HERE); // and others
    ((action)look_up("member"))(HERE); // and others
}

int main(void) {
    sorted(), context(), tree(), threads(), signals(), exiting(), events(), contexts(), through_pointers(), unknown();
}
