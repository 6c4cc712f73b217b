pub fn shared_until_activation(levels: &mut Vec<usize>) {
    let gauge = &*levels;
    levels.push(gauge.len());
}

pub fn shared_past_activation(levels: &mut Vec<usize>) -> usize {
    let gauge = &*levels;
    levels.push(1); // error: loan
    gauge.len()
}

pub fn never_activated(levels: &mut Vec<usize>) {
    let gauge = &levels[0];
    levels.push(unreachable!("{gauge}"));
}

pub fn left_by_a_jump(levels: &mut Vec<usize>) -> usize {
    let gauge = &*levels;
    levels.push(return gauge.len());
    0
}

pub fn unused_but_not_two_phase(levels: &mut Vec<usize>) -> usize {
    let gauge = &*levels;
    &mut *levels; // error: loan
    gauge.len()
}

pub fn reserved_beside_a_mutable_borrow(levels: &mut Vec<usize>) {
    let gate = &mut *levels;
    levels.push(unreachable!("{gate:?}")); // error: loan
}
