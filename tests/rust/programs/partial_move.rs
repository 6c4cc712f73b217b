pub struct Sluice {
    label: String,
    width: u32,
}

pub fn read_the_field_that_stayed(sluice: Sluice) -> u32 {
    drop(sluice.label);
    sluice.width // undecided: move
}

pub fn move_what_is_left(sluice: Sluice) -> Sluice {
    drop(sluice.label);
    sluice // error: move
}
