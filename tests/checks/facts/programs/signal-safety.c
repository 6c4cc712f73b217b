#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t stopping;

static void note(const char *text) {
    fprintf(stderr, "%s\n", text); // FINDING `fprintf` is not safe here: the signal handler `on_hangup` gets here through `reload`
}
static void reload(void) { note("reloading"); }
static void on_hangup(int number) { reload(); }
static void on_interrupt(int number) {
    signal(SIGINT, on_interrupt);
    exit(1); // FINDING `exit` is not safe in the signal handler `on_interrupt`
}
static void on_terminate(int number) {
    stopping = 1;
    write(2, "bye\n", 4);
    _exit(1);
}
static int compare(const void *first, const void *second) { return puts("no handler"); }

int main(void) {
    struct sigaction action = {0};
    action.sa_handler = on_hangup;
    sigaction(SIGHUP, &action, NULL);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_terminate);
    qsort(malloc(8), 2, 4, compare);
}
