#include "scale.h"
static int base = 10;               // +files

int scaled(int value) {
    return clamped(base * value);   // +files +given
}
