// Each function holds one kind of flow. Input reaches the BAD lines, and not the OK ones.
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt::{self, Write as _};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{mpsc, Arc, Mutex};
use std::{cell::RefCell, env, fs, future::Future, rc::Rc, task, thread};

fn input() -> String {
    let mut line = String::new();
    io::stdin().read_line(&mut line).unwrap();
    line
}

fn formatted() {
    let (name, fixed) = (input(), String::from("notes"));
    Command::new(format!("grep {}", name.trim())); /* BAD */
    Command::new(format!("grep {name:?}")); /* BAD */
    Command::new(format!("grep {fixed}")); /* OK */
    Command::new(format!("head -c {}", name.len())); /* OK */
    Command::new(format!("head -n {}", name.trim().parse::<u32>().unwrap())); /* OK */
    let (mut written, mut plain) = (String::new(), String::new());
    write!(written, "cat {name}").unwrap();
    write!(plain, "cat {fixed}").unwrap();
    Command::new(written); /* BAD */
    Command::new(plain); /* OK */
    let mut bytes = Vec::new();
    write!(bytes, "cat {name}").unwrap();
    Command::new(String::from_utf8(bytes).unwrap()); /* BAD */
}

#[derive(Clone, Debug)]
struct Job {
    tool: String,
    target: String,
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.tool, self.target)
    }
}

fn members() {
    let job = Job { tool: "make".to_owned(), target: input() }.clone();
    Command::new(&job.target); /* BAD */
    Command::new(&job.tool); /* OK */
    Command::new(job.to_string()); /* BAD */
    Command::new(format!("{job}")); /* BAD */
    Command::new(format!("{job:?}")); /* BAD */
}

fn strings() {
    let (mut grown, mut other) = (String::from("ls "), String::from("ls "));
    grown.push_str(&input());
    other.push_str("-l");
    Command::new(&grown); /* BAD */
    Command::new(&other); /* OK */
    Command::new(other.clone() + &grown); /* BAD */
    Command::new(grown.to_lowercase().replace("a", "b")); /* BAD */
    Command::new(grown.chars().filter(|each| !each.is_control()).collect::<String>()); /* BAD */
    Command::new(grown.split(' ').collect::<Vec<_>>().join("-")); /* BAD */
    Command::new(other.split(' ').collect::<Vec<_>>().join("-")); /* OK */
    Command::new(&grown[1..]); /* BAD */
}

fn containers() {
    let (mut asked, mut usual) = (Vec::new(), Vec::new());
    asked.push(input());
    usual.push(String::from("date"));
    for each in &asked {
        Command::new(each); /* BAD */
    }
    Command::new(&usual[0]); /* OK */
    let (mut hashed, mut defaults) = (HashMap::new(), HashMap::new());
    hashed.insert(1, input());
    defaults.insert(1, String::from("date"));
    Command::new(&hashed[&1]); /* BAD */
    Command::new(&defaults[&1]); /* OK */
    let mut sorted = BTreeMap::new();
    sorted.entry(1).or_insert_with(input);
    Command::new(sorted.values().next().unwrap()); /* BAD */
    let mut queue = VecDeque::from([input()]);
    Command::new(queue.pop_front().unwrap()); /* BAD */
    let jobs: Vec<_> = asked.into_iter().map(|target| Job { tool: String::new(), target }).collect();
    Command::new(&jobs[0].target); /* BAD */
}

fn pointers() {
    let (boxed, fixed) = (Box::new(input()), Box::new(String::from("date")));
    Command::new(&*boxed); /* BAD */
    Command::new(&*fixed); /* OK */
    let shared = Rc::new(RefCell::new(String::new()));
    *Rc::clone(&shared).borrow_mut() = input();
    Command::new(&*shared.borrow()); /* BAD */
    let (mut first, mut second) = (input(), String::new());
    std::mem::swap(&mut first, &mut second);
    Command::new(second); /* BAD */
}

fn closures() {
    let name = input();
    let (asked, usual): (Box<dyn Fn() -> String>, Box<dyn Fn() -> String>) =
        (Box::new(move || name.clone()), Box::new(|| "date".into()));
    Command::new(asked()); /* BAD */
    Command::new(usual()); /* OK */
    env::args().for_each(|each| drop(Command::new(each))); /* BAD */
    Command::new(env::args_os().skip(1).collect::<Vec<_>>().remove(0)); /* BAD */
    Command::new(env::args_os().last().unwrap()); /* BAD */
    Command::new(env::vars().next().unwrap().1); /* BAD */
    let _ = env::var("TOOL").map(Command::new); /* BAD */
}

fn threads() {
    let name = input();
    thread::spawn(move || drop(Command::new(name))); /* BAD */
    Command::new(thread::spawn(input).join().unwrap()); /* BAD */
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(input()));
    Command::new(receiver.recv().unwrap()); /* BAD */
    let guarded = Arc::new(Mutex::new(String::new()));
    let other = guarded.clone();
    thread::spawn(move || other.lock().unwrap().push_str(&input()));
    Command::new(&*guarded.lock().unwrap()); /* BAD */
}

async fn fetch() -> String {
    input()
}

async fn serve(fixed: String) {
    let name = fetch().await;
    Command::new(name); /* BAD */
    Command::new(fixed); /* OK */
}

fn futures() {
    let _ = std::pin::pin!(serve("date".into())).poll(&mut task::Context::from_waker(task::Waker::noop()));
}

fn files() -> io::Result<()> {
    let mut inside = PathBuf::from("/srv");
    inside.push(input());
    fs::File::open(&inside)?; /* BAD */
    fs::remove_file(Path::new("/srv").join(input()))?; /* BAD */
    fs::write("log.txt", input())?; /* OK */
    fs::rename("log.txt", input())?; /* BAD */
    Command::new(fs::read_to_string("tool.txt")?); /* BAD */
    for line in BufReader::new(fs::File::open("tools.txt")?).lines() {
        Command::new(line?); /* BAD */
    }
    for line in io::stdin().lock().lines() {
        Command::new("sh").args(["-c", &line?]); /* BAD */
    }
    Command::new("wc").arg("--").arg(input()); /* OK */
    Ok(())
}

fn errors_and_bytes() {
    let boxed: Box<dyn std::error::Error> = input().into();
    Command::new(boxed.to_string()); /* BAD */
    Command::new(io::Error::other(input()).to_string()); /* BAD */
    let bytes: Vec<u8> = io::stdin().bytes().map(Result::unwrap).collect();
    Command::new(String::from_utf8(bytes).unwrap()); /* BAD */
    let (length, mut small) = (input().parse().unwrap(), [0u8; 4]);
    unsafe { std::ptr::copy_nonoverlapping([0u8; 64].as_ptr(), small.as_mut_ptr(), length) }; /* BAD */
}

fn sockets() -> io::Result<()> {
    let (mut stream, _) = TcpListener::bind("localhost:0")?.accept()?;
    let (mut packet, mut block, mut whole, mut line) = ([0; 64], vec![0; 64], String::new(), String::new());
    let count = stream.read(&mut packet)?;
    Command::new(&*String::from_utf8_lossy(&packet[..count])); /* BAD */
    UdpSocket::bind("localhost:0")?.recv_from(&mut block)?;
    Command::new(std::str::from_utf8(&block).unwrap()); /* BAD */
    stream.read_to_string(&mut whole)?;
    Command::new(whole); /* BAD */
    BufReader::new(&stream).read_line(&mut line)?;
    Command::new(line); /* BAD */
    Ok(())
}

fn main() -> io::Result<()> {
    for kind in [formatted, members, strings, containers, pointers, closures, threads, futures, errors_and_bytes] {
        kind();
    }
    files().and(sockets())
}
