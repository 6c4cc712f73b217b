#include <stdio.h>
#define TWICE(value) ((value) + (value))
#define SET(target, value) do { target = value; } while (0)
int input(void);

void copies(void) {
    int limit = 10;                 // +copies >constant
    int other = 3;                  // -copies -constant
    int copy = limit;               // +copies +constant
    int last = 0;                   // -copies -constant
    last = copy;                    // +copies +constant
    printf("%d", other);            // -copies -constant
    printf("%d", last);             // <copies +constant
    long double wide = 1;           // -wide
    wide = 2;                       // +wide
    printf("%Lf", wide);            // <wide
    limit = 11;                     // -copies -constant
    printf("%d", limit);            // -copies -constant
}

void loops(void) {
    int count = input();            // +sum >count
    int sum = 0;                    // +sum -count
    int product = 1;                // -sum -count >product
    int i = 1;                      // +sum -count
    while (i <= count) {            // +sum +count -product
        sum += i;                   // +sum +count -product
        product *= i;               // -sum +count +product
        i++;                        // +sum +count -product
    }                               // -sum -count
    printf("%d", product);          // -sum +count +product
    printf("%d", sum);              // <sum +count -product
    puts("done");                   // <done -count
    for (int k = 0; k < 9; k++)     // -done
        input();
}

void branches(void) {
    int a = input();                // +branch +second >choice
    int x = 0;                      // -branch
    int y = 0;                      // -second
    if (a) {                        // +branch -second +choice
        x = 1;                      // +branch -second +choice
    } else {                        // -branch -second -choice
        x = 2;                      // +branch
    }                               // -branch -choice
    if (a > 1)                      // -branch +second
        y = 3;                      // -second
    else
        y = 4;                      // <second
    printf("%d", x + 0 * a);        // <branch +choice
}

void operators(void) {
    int a = input();                // +both -pick
    int b = input();                // +both -pick
    int c = input();                // -both +pick
    int d = 4;                      // -both +pick
    int e = 5;                      // +pick
    int seen = 0;                   // +lazy
    int both = a && b;              // +both
    int pick = c ? d : e;           // +pick -both
    int gate = input();             // +lazy
    gate || (seen = 1);             // +lazy -pick
    printf("%d", both);             // <both
    printf("%d", pick);             // <pick
    printf("%d", seen);             // <lazy
}

void spread(void) {
    int a = 1;                      // +spread
    int b = 2;                      // +spread
    int c = 3;                      // -spread
    int total;
    SET(total, TWICE(a));           // +spread
    total =                         // +spread
        total +                     // +spread
        b;                          // +spread
    printf("%d",                    // <spread
           total);                  // +spread
}

int main(void) {
    copies();                       // +copies -sum
    loops();                        // +sum -copies
    branches();
    operators();
    spread();
}
