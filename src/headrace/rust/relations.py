"""The files in a body's folder, and the kind of atom in each of their columns."""

POINT, ORIGIN, LOAN, VARIABLE, PATH, UNNUMBERED = range(6)
"""An `UNNUMBERED` cell names no atom that a rule needs. It loads as 1 if it is `Start(bb0[0])`, else as 0."""

KIND_NAMES = ("point", "origin", "loan", "variable", "path")

RELATIONS = {
    "cfg_edge": (POINT, POINT),
    "subset_base": (ORIGIN, ORIGIN, UNNUMBERED),
    "loan_issued_at": (ORIGIN, LOAN, POINT),
    "loan_killed_at": (LOAN, POINT),
    "loan_invalidated_at": (POINT, LOAN),
    "universal_region": (ORIGIN,),
    "placeholder": (UNNUMBERED, UNNUMBERED),
    "known_placeholder_subset": (ORIGIN, ORIGIN),
    "var_used_at": (VARIABLE, POINT),
    "var_defined_at": (VARIABLE, POINT),
    "var_dropped_at": (VARIABLE, POINT),
    "use_of_var_derefs_origin": (VARIABLE, ORIGIN),
    "drop_of_var_derefs_origin": (VARIABLE, ORIGIN),
    "child_path": (PATH, PATH),
    "path_is_var": (PATH, VARIABLE),
    "path_assigned_at_base": (PATH, POINT),
    "path_moved_at_base": (PATH, POINT),
    "path_accessed_at_base": (PATH, POINT),
}
"""In the order of reading. Files are numbered across bodies: `body * RELATION_COUNT + relation`."""

RELATION_COUNT = len(RELATIONS)
CFG_EDGE = list(RELATIONS).index("cfg_edge")
SUBSET_BASE = list(RELATIONS).index("subset_base")
FILE_NAMES = [f"{relation}.facts" for relation in RELATIONS]
