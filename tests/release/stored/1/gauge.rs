pub fn raise() -> u32 {
    let mut level = 1;
    let gauge = &level;
    level = 2;
    *gauge + level
}
