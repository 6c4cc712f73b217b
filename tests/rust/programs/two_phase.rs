pub fn shared_until_activation(levels: &mut Vec<usize>) {
    let gauge = &*levels;
    levels.push(gauge.len());
}

pub fn shared_past_activation(levels: &mut Vec<usize>) -> usize {
    let gauge = &*levels;
    levels.push(1); // error: loan
    gauge.len()
}
