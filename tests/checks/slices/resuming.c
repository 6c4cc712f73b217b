#include <setjmp.h>
#include <stdio.h>
int input(void);
static jmp_buf recovery;
static int reason;

static void fail(int code) {
    longjmp(recovery, code);        // +code +handler
}
static void work(void) {
    reason = 5;                     // +reason >reason_set
    int code = 3;                   // +code >thrown
    if (input())                    // +code
        fail(code);                 // +code
    reason = 0;
}

int main(void) {
    volatile int stage = 0;
    int code = setjmp(recovery);    // +code +thrown
    if (code) {
        puts("recovered");          // <handler +thrown
        printf("%d", code);         // <code
        printf("%d", reason);       // <reason +reason_set
        printf("%d", stage);        // <stage
        return 1;
    }
    stage = 1;                      // +stage
    work();
    stage = 2;
    return 0;
}
