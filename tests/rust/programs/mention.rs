pub fn mention_after_move(label: String) {
    drop(label);
    let _ = label; // undecided: move
}

pub fn bind_after_move(label: String) {
    drop(label);
    let _again = label; // error: move
}
