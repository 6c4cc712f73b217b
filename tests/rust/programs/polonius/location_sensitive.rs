//! rustc rejects every marked line. The marker says what the location-sensitive rules make of it.
#![allow(unused)]

use std::collections::BTreeMap;

pub fn cached(names: &mut BTreeMap<u32, String>, id: u32) -> &str {
    match names.get(&id) {
        Some(name) => return name,
        None => {}
    }
    names.entry(id).or_default() // nll_only
}

pub struct Tokens(Vec<String>);

impl Tokens {
    fn advance(&mut self) -> &str {
        self.0.pop();
        self.0.last().map_or("", |token| token)
    }
}

pub fn skip_blanks(tokens: &mut Tokens) -> &str {
    loop {
        let token = tokens.advance(); // nll_only
        if token != " " {
            return token;
        }
    }
}

pub struct Link {
    weight: u32,
    next: Option<Box<Link>>,
}

pub fn cut_after_the_light(mut link: &mut Link) {
    while let Some(next) = link.next.as_deref_mut() {
        if next.weight > 9 {
            break;
        }
        link = next;
    }
    link.next = None; // nll_only
}

pub fn repointed(mut low: u32, high: u32) -> u32 {
    let mut chosen = &high;
    if low > high {
        chosen = &low;
    }
    low = 0; // findings
    *chosen
}

pub fn used_on_both_ways(levels: &mut Vec<u32>) -> &u32 {
    let top = &levels[0];
    if *top > 9 {
        return top;
    }
    levels.clear(); // findings
    top
}

/// The subset between `slot` and `seen` arises before the loan does.
pub fn through_an_earlier_alias(mut level: u32) -> usize {
    let mut seen: Vec<&u32> = Vec::new();
    let slot = &mut seen;
    slot.push(&level);
    level = 0; // findings
    seen.len()
}

/// The loan is killed between the subset and the issue, which is no kill at all.
pub fn killed_before_its_issue<'a>(mut from: &'a mut u32, other: &'a mut u32) -> usize {
    let mut seen: Vec<&u32> = Vec::new();
    let slot = &mut seen;
    from = other;
    slot.push(&*from);
    *from = 0; // findings
    seen.len()
}

pub struct Watch<'a>(&'a u32);

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        assert_ne!(*self.0, 0);
    }
}

pub fn reset_while_watched(level: &mut u32, keep: bool) -> Result<Watch<'_>, ()> {
    let watch = Watch(level);
    match keep {
        true => return Ok(watch),
        false => *level = 0, // undecided
    }
    Err(())
}

pub fn reset_after_the_watch(level: &mut u32, keep: bool) -> Result<Watch<'_>, ()> {
    let watch = Watch(level);
    if keep {
        return Ok(watch);
    }
    drop(watch);
    *level = 0; // nll_only
    Err(())
}
