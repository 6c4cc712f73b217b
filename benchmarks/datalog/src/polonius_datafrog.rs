//! `rules/polonius.dl` for datafrog, a stratum at a time.

use datafrog::{Iteration, Relation, RelationLeaper, Variable};

use crate::engines::reversed;
use crate::facts::{Folder, Pair, Triple};
use crate::report::Report;

/// `((origin, point), value)`, where the value is another origin or a loan.
type AtOrigin = (Pair, u32);

pub fn datafrog(folder: &Folder) {
    let read = |relation| Relation::from_vec(folder.pairs(relation));
    let (cfg_edge, universal_region) = (read("cfg_edge"), read("universal_region"));
    let initialized = var_initialized_on_exit(folder, &cfg_edge);
    let live = origin_live_on_entry(folder, &cfg_edge, &universal_region, initialized);
    let subset = subset(folder.triples("subset_base"), &cfg_edge, &live);
    let contains = origin_contains_loan(folder, &cfg_edge, &live, &subset);

    let live_keys: Relation<(Pair, ())> = live.iter().map(|&key| (key, ())).collect();
    let loan_live_at = Relation::from_join(&contains, &live_keys, |&(_, point), &loan, _| (loan, point));
    let invalidated = reversed(&folder.pairs("loan_invalidated_at"));
    let loan_error: Vec<Pair> = invalidated.iter().copied().filter(|row| has(&loan_live_at, row)).collect();

    let declared = read("known_placeholder_subset");
    let known_by_larger =
        fixed_point(reversed(&declared), |known| known.from_join(known, &declared, |_, &a, &c| (c, a)));
    let universal: Relation<u32> = universal_region.iter().map(|&(origin, _)| origin).collect();
    let subset_error: Vec<Triple> = subset
        .iter()
        .map(columns)
        .filter(|&(a, b, _)| a != b && has(&universal, &a) && has(&universal, &b) && !has(&known_by_larger, &(b, a)))
        .collect();

    Report::new(folder)
        .result("subset", subset.iter().map(columns))
        .result("origin_contains_loan", contains.iter().map(columns))
        .result("loan_live_at", loan_live_at.iter().copied())
        .result("loan_error", loan_error.into_iter())
        .result("subset_error", subset_error.into_iter())
        .finish()
}

fn var_initialized_on_exit(folder: &Folder, cfg_edge: &Relation<Pair>) -> Relation<Pair> {
    let children = reversed(&folder.pairs("child_path"));
    let with_children = |relation| {
        let base = folder.pairs(relation).into();
        fixed_point(base, |paths| paths.from_join(paths, &children, |_, &value, &child| (child, value)))
    };
    let moved = with_children("path_moved_at_base");
    let initialized = fixed_point(with_children("path_assigned_at_base"), |initialized| {
        let leapers = (cfg_edge.extend_with(|&(_, point)| point), moved.extend_anti(|&(path, _)| path));
        initialized.from_leapjoin(initialized, leapers, |&(path, _), &next| (path, next))
    });
    Relation::from_join(&initialized, &with_children("path_is_var"), |_, &point, &variable| (variable, point))
}

fn origin_live_on_entry(
    folder: &Folder,
    cfg_edge: &Relation<Pair>,
    universal_region: &Relation<Pair>,
    initialized: Relation<Pair>,
) -> Relation<Pair> {
    let read = |relation| Relation::from_vec(folder.pairs(relation));
    let (predecessors, defined) = (reversed(cfg_edge), read("var_defined_at"));
    let before = || predecessors.extend_with(|&(_, next): &Pair| next);
    let undefined = || defined.extend_anti(|&(variable, _): &Pair| variable);
    let maybe_initialized = || initialized.extend_with(|&(variable, _): &Pair| variable);

    let live = fixed_point(read("var_used_at"), |live| {
        live.from_leapjoin(live, (before(), undefined()), |&(variable, _), &point| (variable, point))
    });
    let dropped = Relation::from_leapjoin(&read("var_dropped_at"), (before(), maybe_initialized()), |&row, _| row);
    let drop_live = fixed_point(dropped, |live| {
        let leapers = (before(), undefined(), maybe_initialized());
        live.from_leapjoin(live, leapers, |&(variable, _), &point| (variable, point))
    });

    let origin_at = |_: &u32, &point: &u32, &origin: &u32| (origin, point);
    Relation::from_join(&read("body_point"), &reversed(universal_region), origin_at)
        .merge(Relation::from_join(&live, &read("use_of_var_derefs_origin"), origin_at))
        .merge(Relation::from_join(&drop_live, &read("drop_of_var_derefs_origin"), origin_at))
}

/// Keyed by the smaller origin.
fn subset(base: Vec<Triple>, cfg_edge: &Relation<Pair>, live: &Relation<Pair>) -> Relation<AtOrigin> {
    let mut iteration = Iteration::new();
    let by_smaller = iteration.variable::<AtOrigin>("by_smaller");
    let by_larger = iteration.variable_indistinct::<AtOrigin>("by_larger");
    by_smaller.insert(base.into_iter().map(|(a, b, point)| ((a, point), b)).collect());
    while iteration.changed() {
        by_larger.from_map(&by_smaller, |&((a, point), b)| ((b, point), a));
        by_smaller.from_join(&by_larger, &by_smaller, |&(_, point), &a, &c| ((a, point), c));
        let leapers = (
            cfg_edge.extend_with(|&((_, point), _)| point),
            live.extend_with(|&((a, _), _)| a),
            live.extend_with(|&(_, b)| b),
        );
        by_smaller.from_leapjoin(&by_smaller, leapers, |&((a, _), b), &next| ((a, next), b));
    }
    drop((iteration, by_larger));
    by_smaller.complete()
}

fn origin_contains_loan(
    folder: &Folder,
    cfg_edge: &Relation<Pair>,
    live: &Relation<Pair>,
    subset: &Relation<AtOrigin>,
) -> Relation<AtOrigin> {
    let killed = Relation::from_vec(folder.pairs("loan_killed_at"));
    let issued = folder.triples("loan_issued_at").into_iter().map(|(origin, loan, point)| ((origin, point), loan));
    fixed_point(issued.collect(), |contains| {
        contains.from_join(contains, subset, |&(_, point), &loan, &larger| ((larger, point), loan));
        let leapers = (
            killed.filter_anti(|&((_, point), loan)| (loan, point)),
            cfg_edge.extend_with(|&((_, point), _)| point),
            live.extend_with(|&((origin, _), _)| origin),
        );
        contains.from_leapjoin(contains, leapers, |&((origin, _), loan), &next| ((origin, next), loan));
    })
}

fn fixed_point<Row: Ord + 'static>(start: Relation<Row>, round: impl Fn(&Variable<Row>)) -> Relation<Row> {
    let mut iteration = Iteration::new();
    let variable = iteration.variable("relation");
    variable.insert(start);
    while iteration.changed() {
        round(&variable);
    }
    variable.complete()
}

fn has<Row: Ord>(relation: &Relation<Row>, row: &Row) -> bool {
    relation.binary_search(row).is_ok()
}

fn columns(&((origin, point), value): &AtOrigin) -> Triple {
    (origin, value, point)
}
