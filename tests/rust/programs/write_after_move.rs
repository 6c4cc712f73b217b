pub struct Sluice {
    width: u32,
}

pub fn write_field(mut sluice: Sluice, width: u32) {
    drop(sluice);
    sluice.width = width; // error: move
}

pub fn write_through(gate: &mut u32, width: u32) {
    drop(gate);
    *gate = width; // error: move
}

pub fn write_whole(mut sluice: Sluice, width: u32) -> Sluice {
    drop(sluice);
    sluice = Sluice { width };
    sluice
}
