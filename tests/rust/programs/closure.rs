pub fn parent_proves_it<'a>(level: &'a u32) -> &'a u32 {
    let read = || level; // undecided: lifetime
    read()
}

fn call(_: impl for<'a, 'b> Fn(&'a u32, &'b u32) -> &'a u32) {}

pub fn regions_of_its_own() {
    call(|_upper, lower| lower); // error: lifetime
}

pub fn argument_names_the_parents_lifetime<'a>(text: &'a str) -> &'a str {
    let trim = |word: &'a str| -> &'a str { word.trim() }; // undecided: lifetime
    trim(text)
}

pub fn annotated_argument_is_stored<'a>(text: &'a str, words: &mut Vec<&'a str>) {
    let mut add = |word: &'a str| words.push(word); // undecided: lifetime
    add(text)
}

pub fn only_one_argument_names_it<'a>(words: &mut Vec<&'a str>) {
    let _add = |_: &'a str, word: &str| words.push(word); // error: lifetime
}

pub fn only_the_inner_reference_names_it<'a>(words: &mut Vec<&'a &'a str>) {
    let _add = |word: &&'a str| words.push(word); // error: lifetime
}
