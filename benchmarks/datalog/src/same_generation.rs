//! `rules/same_generation.dl`, in two forms. Each round steps one side of a pair down an edge, and then the other.
//! Removing the repeats in between pays where nodes have many edges, and costs where they have few.

use datafrog::{Iteration, Relation, Variable};

use crate::facts::{Folder, Pair};
use crate::report::Report;

pub mod few_edges {
    use super::*;

    ascent::ascent_source! { few_edges_rules:
        relation edge(u32, u32);
        relation same_generation(u32, u32);

        same_generation(x, y) <-- edge(parent, x), edge(parent, y), if x != y;
        same_generation(x, y) <-- same_generation(a, b), edge(a, x), edge(b, y);
    }
    crate::engines::ascent_engines!(few_edges_rules, inputs: edge: pairs; results: same_generation);

    pub fn datafrog(folder: &Folder) {
        solve(folder, Iteration::variable_indistinct)
    }
}

pub mod many_edges {
    use super::*;

    ascent::ascent_source! { many_edges_rules:
        relation edge(u32, u32);
        relation half_step(u32, u32);
        relation same_generation(u32, u32);

        same_generation(x, y) <-- edge(parent, x), edge(parent, y), if x != y;
        half_step(b, x) <-- same_generation(a, b), edge(a, x);
        same_generation(x, y) <-- half_step(b, x), edge(b, y);
    }
    crate::engines::ascent_engines!(many_edges_rules, inputs: edge: pairs; results: same_generation);

    pub fn datafrog(folder: &Folder) {
        solve(folder, Iteration::variable)
    }
}

fn solve(folder: &Folder, new_half_step: fn(&mut Iteration, &str) -> Variable<Pair>) {
    let edge = Relation::from_vec(folder.pairs("edge"));
    let mut iteration = Iteration::new();
    let same_generation = iteration.variable::<Pair>("same_generation");
    let half_step = new_half_step(&mut iteration, "half_step");
    same_generation.extend(Relation::from_join(&edge, &edge, |_, &x, &y| (x, y)).iter().filter(|(x, y)| x != y));
    while iteration.changed() {
        half_step.from_join(&same_generation, &edge, |_, &b, &x| (b, x));
        same_generation.from_join(&half_step, &edge, |_, &x, &y| (x, y));
    }
    drop((iteration, half_step));
    let same_generation = same_generation.complete();
    Report::new(folder).result("same_generation", same_generation.iter().copied()).finish()
}
