#include <stdio.h>
#include "scale.h"
static int base = 1;                // -files

int main(void) {
    int given = 2;                  // +files >given
    int other = scaled(base);       // -files -given
    int result = scaled(given);     // +files +given
    printf("%d", clamped(result));  // <files +given
    return other;                   // -given
}
