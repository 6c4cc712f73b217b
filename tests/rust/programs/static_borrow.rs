pub static mut LEVELS: &mut [u32] = &mut [1, 2];

pub fn dangle() -> &'static u32 {
    let level = 1;
    &level // error: loan
}
