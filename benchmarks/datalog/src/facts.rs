//! Reads `.facts` files of unsigned numbers, with a newline after each row.

use std::cell::Cell;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub type Pair = (u32, u32);
pub type Triple = (u32, u32, u32);

pub struct Folder {
    path: PathBuf,
    pub opened: Instant,
    pub loading: Cell<Duration>,
}

impl Folder {
    pub fn new(path: &str) -> Self {
        Folder { path: path.into(), opened: Instant::now(), loading: Cell::default() }
    }

    pub fn pairs(&self, relation: &str) -> Vec<Pair> {
        self.rows(relation)
    }

    pub fn triples(&self, relation: &str) -> Vec<Triple> {
        self.rows(relation)
    }

    fn rows<const ARITY: usize, Row: From<[u32; ARITY]>>(&self, relation: &str) -> Vec<Row> {
        let start = Instant::now();
        let file = File::open(self.path.join(format!("{relation}.facts"))).expect(relation);
        let mut reader = BufReader::with_capacity(1 << 16, file);
        let (mut rows, mut row, mut column, mut number) = (Vec::new(), [0; ARITY], 0, 0);
        while let block @ [_, ..] = reader.fill_buf().expect(relation) {
            for &byte in block {
                if byte.is_ascii_digit() {
                    number = 10 * number + u32::from(byte - b'0');
                    continue;
                }
                row[column] = number;
                (column, number) = (column + 1, 0);
                if byte == b'\n' {
                    rows.push(row.into());
                    column = 0;
                }
            }
            let length = block.len();
            reader.consume(length);
        }
        self.loading.set(self.loading.get() + start.elapsed());
        rows
    }
}
