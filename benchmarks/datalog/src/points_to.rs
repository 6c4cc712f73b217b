//! `rules/points_to.dl`. Loads and stores add copy edges, which leaves only joins of two relations.

use datafrog::{Iteration, Relation};

use crate::engines::{ascent_engines, reversed};
use crate::facts::{Folder, Pair};
use crate::report::Report;

ascent::ascent_source! { points_to_rules:
    relation address(u32, u32);
    relation copy(u32, u32);
    relation load(u32, u32);
    relation store(u32, u32);
    relation points_to(u32, u32);

    points_to(pointer, object) <-- address(pointer, object);
    points_to(target, object) <-- copy(target, source), points_to(source, object);
    copy(target, cell) <-- load(target, pointer), points_to(pointer, cell);
    copy(cell, source) <-- store(pointer, source), points_to(pointer, cell);
}
ascent_engines!(points_to_rules, inputs: address: pairs, copy: pairs, load: pairs, store: pairs; results: points_to);

pub fn datafrog(folder: &Folder) {
    let load_by_pointer = reversed(&folder.pairs("load"));
    let store = Relation::from_vec(folder.pairs("store"));
    let mut iteration = Iteration::new();
    let points_to = iteration.variable::<Pair>("points_to");
    let copy_by_source = iteration.variable::<Pair>("copy");
    points_to.insert(folder.pairs("address").into());
    copy_by_source.insert(reversed(&folder.pairs("copy")));
    while iteration.changed() {
        points_to.from_join(&points_to, &copy_by_source, |_, &object, &target| (target, object));
        copy_by_source.from_join(&points_to, &load_by_pointer, |_, &cell, &target| (cell, target));
        copy_by_source.from_join(&points_to, &store, |_, &cell, &source| (source, cell));
    }
    drop((iteration, copy_by_source));
    let points_to = points_to.complete();
    Report::new(folder).result("points_to", points_to.iter().copied()).finish()
}
