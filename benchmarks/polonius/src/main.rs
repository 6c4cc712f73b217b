//! Runs polonius-engine's Hybrid algorithm on one thread over a folder of bodies, and prints one JSON object.

mod load;

use std::time::{Duration, Instant};
use std::{env, fs, io};

use polonius_engine::{Algorithm, Output};

fn main() -> io::Result<()> {
    let folder = env::args_os().nth(1).expect("usage: polonius-driver FACTS_FOLDER");
    let (mut loading, mut solving) = (Duration::ZERO, Duration::ZERO);
    let (mut bodies, mut loans, mut moves, mut lifetimes) = (0, 0, 0, 0);
    for body in fs::read_dir(folder)? {
        let start = Instant::now();
        let facts = load::load(&body?.path());
        loading += start.elapsed();

        let start = Instant::now();
        let output = Output::compute(&facts, Algorithm::Hybrid, false);
        solving += start.elapsed();

        bodies += 1;
        loans += output.errors.values().map(Vec::len).sum::<usize>();
        moves += output.move_errors.values().map(Vec::len).sum::<usize>();
        lifetimes += output.subset_errors.values().map(|pairs| pairs.len()).sum::<usize>();
    }
    let seconds = format!(r#"{{"load": {}, "solve": {}}}"#, loading.as_secs_f64(), solving.as_secs_f64());
    let errors = format!(r#"{{"loan": {loans}, "move": {moves}, "lifetime": {lifetimes}}}"#);
    println!(r#"{{"bodies": {bodies}, "seconds": {seconds}, "errors": {errors}}}"#);
    Ok(())
}
