//! The times of a run, and the size and checksum of each result.

use std::process;
use std::time::Instant;

use crate::facts::Folder;

pub struct Report<'a> {
    folder: &'a Folder,
    solved: Instant,
    results: Vec<String>,
}

impl<'a> Report<'a> {
    /// Stops the clock of solving.
    pub fn new(folder: &'a Folder) -> Self {
        Report { folder, solved: Instant::now(), results: Vec::new() }
    }

    /// The checksum is the one in `benchmarks/datalog_engines.py`: a sum of the rows' hashes, so their order is free.
    pub fn result<const ARITY: usize>(
        mut self,
        relation: &str,
        rows: impl Iterator<Item = impl Into<[u32; ARITY]>>,
    ) -> Self {
        let (mut size, mut checksum) = (0_u64, 0_u64);
        for row in rows {
            size += 1;
            checksum = checksum.wrapping_add(row.into().into_iter().fold(1, mix));
        }
        self.results.push(format!(r#""{relation}": [{size}, {checksum}]"#));
        self
    }

    /// Ends the process, so that no engine is charged for freeing its indexes.
    pub fn finish(self) -> ! {
        let load = self.folder.loading.get().as_secs_f64();
        let solve = (self.solved - self.folder.opened).as_secs_f64() - load;
        let checksum = self.solved.elapsed().as_secs_f64();
        let seconds = format!(r#"{{"load": {load}, "solve": {solve}, "checksum": {checksum}}}"#);
        println!(r#"{{"seconds": {seconds}, "results": {{{}}}}}"#, self.results.join(", "));
        process::exit(0)
    }
}

fn mix(hash: u64, cell: u32) -> u64 {
    let product = hash.wrapping_add(cell.into()).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 29)
}
