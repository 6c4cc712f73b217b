pub fn parent_proves_it<'a>(level: &'a u32) -> &'a u32 {
    let read = || level; // undecided: lifetime
    read()
}

fn call(_: impl for<'a, 'b> Fn(&'a u32, &'b u32) -> &'a u32) {}

pub fn regions_of_its_own() {
    call(|_upper, lower| lower); // error: lifetime
}
