//! `rules/closure.dl`.

use datafrog::{Iteration, Relation};

use crate::engines::{ascent_engines, reversed};
use crate::facts::Folder;
use crate::report::Report;

ascent::ascent_source! { closure_rules:
    relation edge(u32, u32);
    relation path(u32, u32);

    path(x, y) <-- edge(x, y);
    path(x, z) <-- path(x, y), edge(y, z);
}
ascent_engines!(closure_rules, inputs: edge: pairs; results: path);

pub fn datafrog(folder: &Folder) {
    let edge = Relation::from_vec(folder.pairs("edge"));
    let mut iteration = Iteration::new();
    let path_by_end = iteration.variable("path");
    path_by_end.insert(reversed(&edge));
    while iteration.changed() {
        path_by_end.from_join(&path_by_end, &edge, |_, &x, &z| (z, x));
    }
    let path_by_end = path_by_end.complete();
    Report::new(folder).result("path", path_by_end.iter().map(|&(y, x)| (x, y))).finish()
}
