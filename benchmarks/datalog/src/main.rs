//! Solves one of the workloads with ascent or datafrog, and prints one JSON object.

mod closure;
mod engines;
mod facts;
mod points_to;
mod polonius_ascent;
mod polonius_datafrog;
mod report;
mod same_generation;

use std::env;

use facts::Folder;
use same_generation::{few_edges, many_edges};

const ENGINES: [&str; 3] = ["ascent", "ascent_par", "datafrog"];

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [engine, workload, folder] = &arguments[..] else { panic!("usage: datalog-peers ENGINE WORKLOAD FOLDER") };
    let programs = match workload.as_str() {
        "closure-dense" | "closure-sparse" => [closure::ascent, closure::ascent_par, closure::datafrog],
        "same-generation-dense" => [many_edges::ascent, many_edges::ascent_par, many_edges::datafrog],
        "same-generation-sparse" => [few_edges::ascent, few_edges::ascent_par, few_edges::datafrog],
        "points-to" => [points_to::ascent, points_to::ascent_par, points_to::datafrog],
        "polonius" => [polonius_ascent::ascent, polonius_ascent::ascent_par, polonius_datafrog::datafrog],
        _ => panic!("no workload is named {workload}"),
    };
    let position = ENGINES.iter().position(|each| each == engine).expect("no engine has that name");
    programs[position](&Folder::new(folder));
}
