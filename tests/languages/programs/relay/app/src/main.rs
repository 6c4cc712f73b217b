use std::ffi::{c_char, CStr};
use std::io::Read;
use std::net::TcpStream;
use std::process::Command;

extern "C" fn on_frame(length: usize) -> usize { length }
extern "C" fn on_close(_: usize) -> usize { 0 }
extern "C" fn on_single(_: usize) -> usize { 1 }
extern "C" fn on_last(_: usize) -> usize { 2 }

#[no_mangle]
extern "C" fn app_hook(command: *const c_char) {
    let command = unsafe { CStr::from_ptr(command) }.to_str().unwrap();
    let _ = Command::new(command).status();
}

#[cfg(feature = "audit")]
fn audit() {}

fn serve(mut peer: TcpStream) {
    let mut packet = [0u8; 64];
    peer.read_exact(&mut packet).unwrap();
    wire_sys::unpack(&packet); /* wire_sys::unpack */
}

fn greet() {
    let greeting = [2u8, b'h', b'i'];
    unsafe { wire_sys::wire_greet(greeting.as_ptr()) }; /* wire_greet */
}

fn main() {
    let hooks = wire_sys::Hooks { frame: on_frame, close: on_close };
    let size = std::hint::black_box(40);
    let result = unsafe { wire_sys::wire_run(&hooks, size) }; /* wire_run */
    unsafe { wire_sys::wire_codec()(result) }; /* wire_codec; scramble */
    unsafe { wire_sys::wire_once(wire_sys::Hooks { frame: on_single, close: on_single }, on_last) }; /* wire_once */
    greet();
    serve(TcpStream::connect("localhost:7").unwrap());
}

#[test]
fn greets() { greet() }
