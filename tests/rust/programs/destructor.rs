pub struct Gauge<'a>(&'a u32);

impl Drop for Gauge<'_> {
    fn drop(&mut self) {}
}

pub fn write_before_drop(mut level: u32) {
    let _gauge = Gauge(&level);
    level = 2; // error: loan
}

pub fn write_after_drop(mut level: u32) -> u32 {
    let gauge = Gauge(&level);
    drop(gauge);
    level = 2;
    level
}
