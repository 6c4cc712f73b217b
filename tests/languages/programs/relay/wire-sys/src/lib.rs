#[repr(C)]
pub struct Hooks {
    pub frame: extern "C" fn(usize) -> usize,
    pub close: extern "C" fn(usize) -> usize,
}

extern "C" {
    pub fn wire_once(hooks: Hooks, last: extern "C" fn(usize) -> usize) -> usize;
    pub fn wire_run(hooks: *const Hooks, size: usize) -> usize;
    pub fn wire_codec() -> unsafe extern "C" fn(usize) -> usize;
    pub fn wire_greet(packet: *const u8);
    fn wire_unpack(packet: *const u8);
}

pub fn unpack(packet: &[u8]) {
    unsafe { wire_unpack(packet.as_ptr()) } /* wire_unpack */
}
