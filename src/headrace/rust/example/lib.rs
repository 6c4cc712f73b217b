pub struct Ticket(u32);

pub fn raise_level() -> u32 {
    let mut level = 1;
    let gauge = &level;
    level = 2; // error: loan
    *gauge
}

pub fn raise_level_after_reading() -> u32 {
    let mut level = 1;
    let gauge = &level;
    level = *gauge;
    level
}

pub fn spend_twice(ticket: Ticket) -> (Ticket, Ticket) {
    (ticket, ticket) // error: move
}

pub fn wrong_gauge<'a, 'b>(_upper: &'a u32, lower: &'b u32) -> &'a u32 {
    lower // error: lifetime
}
