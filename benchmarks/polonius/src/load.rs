//! Reads one body's folder of facts into polonius-engine's relations.

use std::{fs, path::Path};

use polonius_engine::{AllFacts, Atom, FactTypes};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Index(u32);

impl From<usize> for Index {
    fn from(index: usize) -> Self {
        Index(index as u32)
    }
}

impl From<Index> for usize {
    fn from(index: Index) -> Self {
        index.0 as usize
    }
}

impl Atom for Index {
    fn index(self) -> usize {
        self.into()
    }
}

impl FactTypes for Index {
    type Origin = Index;
    type Loan = Index;
    type Point = Index;
    type Variable = Index;
    type Path = Index;
}

pub type Atoms = FxHashMap<Box<[u8]>, Index>;

/// One table serves every kind of atom: rustc spells the kinds differently, and the engine needs no dense numbers.
struct Loader<'a> {
    folder: &'a Path,
    atoms: Atoms,
}

impl Loader<'_> {
    fn intern(&mut self, spelling: &[u8]) -> Index {
        if let Some(&atom) = self.atoms.get(spelling) {
            return atom;
        }
        let atom = self.atoms.len().into();
        self.atoms.insert(spelling.into(), atom);
        atom
    }

    fn rows<const COLUMNS: usize, Row: From<[Index; COLUMNS]>>(&mut self, relation: &str) -> Vec<Row> {
        let path = self.folder.join(format!("{relation}.facts"));
        let text = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let mut cells = text.split(|&byte| byte == b'\t' || byte == b'\n').filter(|cell| !cell.is_empty()).peekable();
        // Most rows repeat cells of the row above, and comparing is cheaper than hashing.
        let mut above: [(&[u8], Index); COLUMNS] = [(&[], Index(0)); COLUMNS];
        let mut rows = Vec::new();
        while cells.peek().is_some() {
            for column in &mut above {
                let cell = cells.next().unwrap_or_else(|| panic!("{}: short row", path.display()));
                if cell != column.0 {
                    *column = (cell, self.intern(cell));
                }
            }
            rows.push(above.map(|(_, atom)| atom).into());
        }
        rows
    }
}

/// The spelling of each atom, quotes and all.
pub fn spellings(atoms: &Atoms) -> FxHashMap<Index, String> {
    atoms.iter().map(|(spelling, &atom)| (atom, String::from_utf8_lossy(spelling).into())).collect()
}

pub fn load(folder: &Path) -> (AllFacts<Index>, Atoms) {
    let mut loader = Loader { folder, atoms: FxHashMap::default() };
    let facts = AllFacts {
        // First, so that neighbouring points get neighbouring numbers, as they do inside rustc.
        cfg_edge: loader.rows("cfg_edge"),
        loan_issued_at: loader.rows("loan_issued_at"),
        loan_killed_at: loader.rows("loan_killed_at"),
        loan_invalidated_at: loader.rows("loan_invalidated_at"),
        subset_base: loader.rows("subset_base"),
        universal_region: loader.rows::<1, [Index; 1]>("universal_region").concat(),
        placeholder: loader.rows("placeholder"),
        known_placeholder_subset: loader.rows("known_placeholder_subset"),
        var_used_at: loader.rows("var_used_at"),
        var_defined_at: loader.rows("var_defined_at"),
        var_dropped_at: loader.rows("var_dropped_at"),
        use_of_var_derefs_origin: loader.rows("use_of_var_derefs_origin"),
        drop_of_var_derefs_origin: loader.rows("drop_of_var_derefs_origin"),
        child_path: loader.rows("child_path"),
        path_is_var: loader.rows("path_is_var"),
        path_assigned_at_base: loader.rows("path_assigned_at_base"),
        path_moved_at_base: loader.rows("path_moved_at_base"),
        path_accessed_at_base: loader.rows("path_accessed_at_base"),
    };
    (facts, loader.atoms)
}
