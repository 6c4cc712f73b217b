#include <signal.h>

int odd(int);
static int leaf(int n) { return n; }
int even(int n) {
    leaf(n);
    return n ? odd(n - 1) : 1; // FINDING `even` calls `odd`, which leads back to it: 2 functions
}
int odd(int n) { return n ? even(n - 1) : 0; }
int factorial(int n) {
    return n ? n * factorial(n - 1) : leaf(1); // FINDING `factorial` calls itself
}
void visit(int);
void (*visitor)(int) = visit;
void visit(int n) {
    if (n)
        visitor(n - 1); // FINDING `visit` calls itself
}
void reinstall(int number) { signal(number, reinstall); }
int main(void) { return even(leaf(2)) + factorial(3); }
