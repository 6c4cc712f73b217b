//! `rules/polonius.dl` for ascent.

use crate::engines::ascent_engines;

ascent::ascent_source! { polonius_rules:
    relation cfg_edge(u32, u32);
    relation body_point(u32, u32);
    relation universal_region(u32, u32);
    relation known_placeholder_subset(u32, u32);
    relation subset_base(u32, u32, u32);
    relation loan_issued_at(u32, u32, u32);
    relation loan_killed_at(u32, u32);
    relation loan_invalidated_at(u32, u32);
    relation var_used_at(u32, u32);
    relation var_defined_at(u32, u32);
    relation var_dropped_at(u32, u32);
    relation use_of_var_derefs_origin(u32, u32);
    relation drop_of_var_derefs_origin(u32, u32);
    relation child_path(u32, u32);
    relation path_is_var(u32, u32);
    relation path_assigned_at_base(u32, u32);
    relation path_moved_at_base(u32, u32);

    // These three inputs are extended in place, which saves a copy of each.
    path_is_var(child, variable) <-- path_is_var(parent, variable), child_path(child, parent);
    path_assigned_at_base(child, point) <-- path_assigned_at_base(parent, point), child_path(child, parent);
    path_moved_at_base(child, point) <-- path_moved_at_base(parent, point), child_path(child, parent);

    relation path_initialized_on_exit(u32, u32);
    path_initialized_on_exit(path, point) <-- path_assigned_at_base(path, point);
    path_initialized_on_exit(path, next) <--
        path_initialized_on_exit(path, point), cfg_edge(point, next), !path_moved_at_base(path, next);

    relation var_initialized_on_exit(u32, u32);
    var_initialized_on_exit(variable, point) <-- path_initialized_on_exit(path, point), path_is_var(path, variable);

    relation var_live_on_entry(u32, u32);
    var_live_on_entry(variable, point) <-- var_used_at(variable, point);
    var_live_on_entry(variable, point) <--
        var_live_on_entry(variable, next), cfg_edge(point, next), !var_defined_at(variable, point);

    relation var_drop_live_on_entry(u32, u32);
    var_drop_live_on_entry(variable, next) <--
        var_dropped_at(variable, next), cfg_edge(point, next), var_initialized_on_exit(variable, point);
    var_drop_live_on_entry(variable, point) <--
        var_drop_live_on_entry(variable, next), cfg_edge(point, next),
        !var_defined_at(variable, point), var_initialized_on_exit(variable, point);

    relation origin_live_on_entry(u32, u32);
    origin_live_on_entry(origin, point) <-- universal_region(origin, body), body_point(body, point);
    origin_live_on_entry(origin, point) <--
        var_live_on_entry(variable, point), use_of_var_derefs_origin(variable, origin);
    origin_live_on_entry(origin, point) <--
        var_drop_live_on_entry(variable, point), drop_of_var_derefs_origin(variable, origin);

    relation subset(u32, u32, u32);
    subset(a, b, point) <-- subset_base(a, b, point);
    subset(a, c, point) <-- subset(a, b, point), subset(b, c, point);
    subset(a, b, next) <--
        subset(a, b, point), cfg_edge(point, next), origin_live_on_entry(a, next), origin_live_on_entry(b, next);

    relation origin_contains_loan(u32, u32, u32);
    origin_contains_loan(origin, loan, point) <-- loan_issued_at(origin, loan, point);
    origin_contains_loan(b, loan, point) <-- origin_contains_loan(a, loan, point), subset(a, b, point);
    origin_contains_loan(origin, loan, next) <--
        origin_contains_loan(origin, loan, point), cfg_edge(point, next),
        origin_live_on_entry(origin, next), !loan_killed_at(loan, point);

    relation loan_live_at(u32, u32);
    loan_live_at(loan, point) <-- origin_contains_loan(origin, loan, point), origin_live_on_entry(origin, point);

    relation loan_error(u32, u32);
    loan_error(loan, point) <-- loan_invalidated_at(point, loan), loan_live_at(loan, point);

    relation known_subset(u32, u32);
    known_subset(a, b) <-- known_placeholder_subset(a, b);
    known_subset(a, c) <-- known_subset(a, b), known_placeholder_subset(b, c);

    // The test keeps ascent from joining the first two atoms, for which it would index `subset` once more.
    relation subset_error(u32, u32, u32);
    subset_error(a, b, point) <--
        subset(a, b, point), if a != b, universal_region(a, _), universal_region(b, _), !known_subset(a, b);
}

ascent_engines!(
    polonius_rules,
    inputs: cfg_edge: pairs, body_point: pairs, universal_region: pairs, known_placeholder_subset: pairs,
        subset_base: triples, loan_issued_at: triples, loan_killed_at: pairs, loan_invalidated_at: pairs,
        var_used_at: pairs, var_defined_at: pairs, var_dropped_at: pairs,
        use_of_var_derefs_origin: pairs, drop_of_var_derefs_origin: pairs,
        child_path: pairs, path_is_var: pairs, path_assigned_at_base: pairs, path_moved_at_base: pairs;
    results: subset, origin_contains_loan, loan_live_at, loan_error, subset_error
);
