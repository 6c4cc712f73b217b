use std::collections::HashMap;
use std::future::Future;
use std::hint::black_box;
use std::pin::{pin, Pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

trait Gate {
    fn flow(&self) -> u32;
    fn width(&self) -> u32 { 1 }
}
struct Sluice(u32);
struct Weir(u32);
struct Spillway(u32);
impl Gate for Sluice {
    fn flow(&self) -> u32 { self.0 }
}
impl Gate for Weir {
    fn flow(&self) -> u32 { self.0 }
    fn width(&self) -> u32 { 2 }
}
impl Gate for Spillway {
    fn flow(&self) -> u32 { self.0 }
}
impl std::fmt::Display for Weir {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result { out.write_str("weir") }
}
impl Sluice {
    #[inline(always)]
    fn shut() -> Self { Sluice(0) }
}

fn dawn() -> u32 { 1 }
fn noon() -> u32 { 2 }
fn dusk() -> u32 { 3 }
fn night() -> u32 { 4 }
fn unused() -> u32 { 5 }

fn trait_objects(is_wet: bool) -> u32 {
    let (sluice, weir) = (Sluice(1), Weir(2));
    let either: &dyn Gate = if is_wet { &sluice } else { &weir };
    let one: &dyn Gate = &sluice;
    let mut sum = either.flow(); /* <calls::Sluice as calls::Gate>::flow; <calls::Weir as calls::Gate>::flow */
    sum += either.width(); /* <calls::Sluice as calls::Gate>::width; <calls::Weir as calls::Gate>::width */
    sum += one.flow(); /* <calls::Sluice as calls::Gate>::flow */
    sum
}

fn owned_trait_objects() -> u32 {
    let boxed: Box<dyn Gate> = Box::new(Spillway(1));
    let shared: Rc<dyn Gate> = Rc::new(Weir(2));
    let mut gates: Vec<Box<dyn Gate>> = Vec::new();
    gates.push(Box::new(Sluice::shut())); /* calls::Sluice::shut */
    let mut sum = boxed.flow(); /* <calls::Spillway as calls::Gate>::flow */
    sum += shared.clone().flow(); /* <calls::Weir as calls::Gate>::flow */
    sum += gates[0].flow(); /* <calls::Sluice as calls::Gate>::flow */
    sum
}

static SHIFTS: [fn() -> u32; 2] = [dawn, dusk];
struct Hooks {
    open: fn() -> u32,
    close: Option<fn() -> u32>,
}

fn function_pointers(index: usize) -> u32 {
    let hooks = &mut Hooks { open: noon, close: Some(night) };
    let mut by_name: HashMap<&str, fn() -> u32> = HashMap::new();
    by_name.insert("noon", noon);
    let mut sum = SHIFTS[index % 2](); /* calls::dawn; calls::dusk */
    sum += (hooks.open)(); /* calls::noon */
    sum += hooks.close.unwrap()(); /* calls::night */
    sum += by_name["noon"](); /* calls::noon */
    sum
}

fn closures() -> u32 {
    let job: fn() -> u32 = dusk;
    let first: Box<dyn Fn() -> u32> = Box::new(move || {
        job() /* calls::dusk */
    });
    let second: Box<dyn FnOnce() -> u32> = Box::new(|| night());
    let mut sum = first(); /* calls::closures::{closure#0} */
    sum += second(); /* calls::closures::{closure#1} */
    let doubled = [1, 2].iter().map(|each| each * 2);
    sum += doubled.sum::<u32>(); /* calls::closures::{closure#2} */
    sum
}

fn measure<G: Gate>(gate: G) -> u32 { gate.flow() }

fn generics() -> usize {
    measure(Sluice(1)); /* calls::measure::<calls::Sluice> */
    measure(Weir(2)); /* calls::measure::<calls::Weir> */
    let text = format!("{}", Weir(3)); /* <calls::Weir as core::fmt::Display>::fmt */
    text.len()
}

struct Latch(u32);
struct Bolt(u32);
struct Door(Vec<Latch>);
impl Drop for Latch {
    fn drop(&mut self) { self.0 = 0 }
}
impl Drop for Bolt {
    fn drop(&mut self) { self.0 = 0 }
}

fn drop_glue() {
    let door = Door(vec![Latch(1)]);
    let hidden: Box<dyn Send> = Box::new(Bolt(1));
    drop(door); /* <calls::Latch as core::ops::drop::Drop>::drop */
    drop(hidden); /* <calls::Bolt as core::ops::drop::Drop>::drop */
}

fn threads() -> u32 {
    let job: fn() -> u32 = night;
    let worker = std::thread::spawn(move || {
        job() /* calls::night */
    });
    let (sender, receiver) = std::sync::mpsc::channel::<fn() -> u32>();
    sender.send(dawn).unwrap();
    let sum = receiver.recv().unwrap()(); /* calls::dawn */
    sum + worker.join().unwrap()
}

struct Pause(bool);
impl Future for Pause {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

async fn later(job: fn() -> u32) -> u32 {
    Pause(false).await; /* <calls::Pause as core::future::future::Future>::poll */
    job() /* calls::noon */
}

fn futures() -> u32 {
    let mut task: Pin<&mut dyn Future<Output = u32>> = pin!(later(noon));
    let mut context = Context::from_waker(Waker::noop());
    loop {
        let state = task.as_mut().poll(&mut context); /* calls::later::{closure#0} */
        if let Poll::Ready(value) = state {
            return value;
        }
    }
}

fn stored() -> u32 {
    let kept = black_box(11); // +thinelement >onward
    let spare = black_box(12); // -thinelement -onward
    let (mut first, mut second) = (Vec::new(), Vec::new());
    first.push(kept); // +thinelement +onward
    second.push(spare); // -thinelement -onward
    let got: u32 = first[0]; // <thinelement +onward
    got ^ second[0]
}

fn checked(level: u32, limit: u32) -> Result<u32, u32> {
    if level > limit { // +early -thinvalue
        return Err(level); // +early
    }
    Ok(0)
}

fn guarded() -> Result<u32, u32> {
    let level = black_box(1); // +early
    let limit = black_box(2); // +early -thinvalue
    let other = black_box(3); // +thinvalue
    checked(level, limit)?; // +early
    let passed = black_box(other); // <early <thinvalue
    Ok(passed)
}

fn main() {
    let count = std::env::args().count();
    trait_objects(count > 1);
    owned_trait_objects();
    function_pointers(count);
    closures();
    generics();
    drop_glue();
    threads();
    futures();
    stored();
    let _ = guarded();
}
