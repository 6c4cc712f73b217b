use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hint::black_box;
use std::io::{self, Write};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

type Job = fn();
fn dawn() {}
fn noon() {}
fn dusk() {}

trait Gate { fn flow(&self) {} }
trait Meter { fn read(&self) {} }
trait Station: Gate + Meter {}
#[derive(Debug)]
struct Weir(u8);
impl Gate for Weir {}
impl Meter for Weir {}
impl Station for Weir {}
impl std::error::Error for Weir {}
impl std::fmt::Display for Weir {
    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result { Ok(()) }
}
impl Write for Weir {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> { Ok(bytes.len()) }
    fn flush(&mut self) -> io::Result<()> { Ok(()) }
}

fn traits() {
    let station: &dyn Station = black_box(&Weir(1));
    let meter: &dyn Meter = station;
    meter.read(); /* <library::Weir as library::Meter>::read */
    let any: Box<dyn Any> = Box::new(dawn as Job);
    any.downcast_ref::<Job>().unwrap()(); /* library::dawn */
    let error = io::Error::other(Weir(2)); /* <library::Weir as core::fmt::Display>::fmt */
    error.to_string();
    let mut buffered = io::BufWriter::new(Weir(3));
    buffered.flush().unwrap(); /* <library::Weir as std::io::Write>::flush */
    writeln!(Weir(4), "{}", black_box(1)).unwrap(); /* <library::Weir as std::io::Write>::write */
}

fn sequences() {
    let mut listed: Vec<Job> = vec![dawn, noon];
    listed[0](); /* library::dawn */
    listed.pop().unwrap()(); /* library::noon */
    let mut sorted: Vec<(u8, Job)> = vec![(2, dawn), (1, dusk)];
    sorted.sort_by_key(|each| each.0);
    for (_, job) in sorted.drain(..) { job() } /* library::dawn; library::dusk */
    for job in [noon as Job].into_iter() { job() } /* library::noon */
    let repeated: Vec<Job> = vec![dusk; 2];
    repeated.clone()[1](); /* library::dusk */
    let mut queue = VecDeque::new();
    queue.push_back(noon as Job);
    queue.pop_front().unwrap()(); /* library::noon */
    for job in LinkedList::from([dawn as Job]) { job() } /* library::dawn */
}

fn tables() {
    let mut tree = BTreeMap::new();
    tree.insert(1, dawn as Job);
    for job in tree.values() { job() } /* library::dawn */
    let mut table = HashMap::new();
    table.insert(1, noon as Job);
    for (_, job) in table { job() } /* library::noon */
    let set: HashSet<Job> = [dusk as Job].into_iter().collect();
    for job in set { job() } /* library::dusk */
    let mut heap = BinaryHeap::new();
    heap.push(dawn as Job);
    heap.pop().unwrap()(); /* library::dawn */
}

thread_local!(static LOCAL: Cell<Job> = Cell::new(dawn));
static LAZY: LazyLock<Job> = LazyLock::new(|| noon);
static ONCE: OnceLock<Job> = OnceLock::new();

fn cells() {
    LOCAL.get()(); /* library::dawn */
    (*LAZY)(); /* library::noon */
    ONCE.get_or_init(|| dusk);
    ONCE.get().unwrap()(); /* library::dusk */
    Arc::new(Mutex::new(dawn as Job)).lock().unwrap()(); /* library::dawn */
    RefCell::new(noon as Job).borrow()(); /* library::noon */
    let mut job: Job = dusk;
    let atomic = AtomicPtr::new(&mut job);
    unsafe { (*atomic.load(Ordering::SeqCst))() }; /* library::dusk */
    let address = black_box(dawn as Job as usize);
    unsafe { std::mem::transmute::<usize, Job>(address)() }; /* library::dawn */
}

fn threads_and_panics() {
    let returned = std::thread::spawn(|| dawn as Job).join().unwrap();
    returned(); /* library::dawn */
    let mut slot: Job = dawn;
    std::thread::scope(|scope| drop(scope.spawn(|| slot = noon)));
    slot(); /* library::noon */
    let payload = std::panic::catch_unwind(|| std::panic::panic_any(dusk as Job)).unwrap_err();
    payload.downcast_ref::<Job>().unwrap()(); /* library::dusk */
}

fn main() {
    traits();
    sequences();
    tables();
    cells();
    threads_and_panics();
}
