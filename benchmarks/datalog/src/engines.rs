//! What the programs of one engine have in common.

use datafrog::Relation;

use crate::facts::Pair;

/// Defines `ascent` and `ascent_par`, which fill the `inputs` of one `ascent_source!`, run it and report the `results`.
macro_rules! ascent_engines {
    ($rules:ident, inputs: $($input:ident: $shape:ident),+; results: $($result:ident),+) => {
        ascent::ascent! { struct Serial; include_source!($rules); }
        ascent::ascent_par! { struct Parallel; include_source!($rules); }
        $crate::engines::ascent_engines!(@run ascent, Serial, $($input: $shape),+; $($result),+);
        $crate::engines::ascent_engines!(@run ascent_par, Parallel, $($input: $shape),+; $($result),+);
    };
    (@run $engine:ident, $program:ident, $($input:ident: $shape:ident),+; $($result:ident),+) => {
        pub fn $engine(folder: &$crate::facts::Folder) {
            let mut program = $program::default();
            $(program.$input = folder.$shape(stringify!($input)).into_iter().collect();)+
            program.run();
            $crate::report::Report::new(folder)
                $(.result(stringify!($result), program.$result.iter().copied()))+
                .finish()
        }
    };
}
pub(crate) use ascent_engines;

/// The pairs, keyed by their second column.
pub fn reversed(pairs: &[Pair]) -> Relation<Pair> {
    pairs.iter().map(|&(first, second)| (second, first)).collect()
}
