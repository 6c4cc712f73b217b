int scaled(int value);

static inline int clamped(int value) {
    return value > 99 ? 99 : value; // +files +given
}
