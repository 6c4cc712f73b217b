//! Runs polonius-engine's Hybrid algorithm on one thread over a folder of bodies, and prints one JSON object.
//! With `--loan-errors` it prints a row for each loan error instead: the body, the loan and the point.

mod load;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use polonius_engine::{Algorithm, Output};

fn main() -> io::Result<()> {
    match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [folder] => summarize(folder.as_ref()),
        [flag, folder] if flag == "--loan-errors" => list_loan_errors(folder.as_ref()),
        _ => panic!("usage: polonius-driver [--loan-errors] FACTS_FOLDER"),
    }
}

fn list_loan_errors(folder: &Path) -> io::Result<()> {
    for body in fs::read_dir(folder)? {
        let body = body?;
        let (facts, atoms) = load::load(&body.path());
        let spellings = load::spellings(&atoms);
        for (point, loans) in Output::compute(&facts, Algorithm::Hybrid, false).errors {
            for loan in loans {
                println!("{}\t{}\t{}", body.file_name().to_string_lossy(), spellings[&loan], spellings[&point]);
            }
        }
    }
    Ok(())
}

fn summarize(folder: &Path) -> io::Result<()> {
    let (mut loading, mut solving) = (Duration::ZERO, Duration::ZERO);
    let (mut bodies, mut loans, mut moves, mut lifetimes) = (0, 0, 0, 0);
    for body in fs::read_dir(folder)? {
        let start = Instant::now();
        let (facts, _) = load::load(&body?.path());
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
