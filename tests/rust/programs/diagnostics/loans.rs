pub struct Mill { pub wheel: Wheel, pub sacks: Vec<String> }
pub struct Wheel { pub speed: u32, pub spokes: [u32; 4] }
pub enum Load { Grain { weight: u32, kind: String }, Empty }
pub union Bits { pub whole: u32, pub half: u16 }
pub struct Guard<'a>(pub &'a mut u32);
impl Drop for Guard<'_> { fn drop(&mut self) {} }

pub fn twice(mill: &mut Mill) {
    let first = &mut mill.wheel.speed; //~ borrowed `mill.wheel.speed`
    let second = &mut mill.wheel; //~ E0499 invalidated `mill.wheel`
    *first = second.speed; //~ used_later
}

pub fn two_phase_over_shared(mill: &mut Mill) -> usize {
    let top = &mill.sacks[0]; //~ borrowed `mill.sacks`
    mill.sacks.push(String::new()); //~ E0502 invalidated `mill.sacks`
    top.len() //~ used_later
}

pub fn two_phase_over_mutable(sacks: &mut Vec<u32>) {
    let all = &mut *sacks; //~ borrowed `*sacks`
    sacks //~ E0499 invalidated
        .push(1);
    all.clear(); //~ used_later
}

pub fn read(mut wheel: Wheel, spoke: usize) {
    let all = &mut wheel.spokes; //~ borrowed `wheel.spokes`
    let one = wheel.spokes[spoke]; //~ E0503 invalidated `wheel.spokes[_]`
    all[0] = one; //~ used_later
}

pub fn in_a_pattern(load: Load) -> usize {
    let Load::Grain { kind: name, .. } = &load else { return 0 }; //~ borrowed `load`
    if let Load::Grain { kind: _owned, .. } = load {} //~ E0505 invalidated `load.kind`
    name.len() //~ used_later
}

pub fn replaced(mut sack: String) -> usize {
    let view = &sack; //~ borrowed `sack`
    sack = String::new(); //~ E0506 invalidated `sack`
    view.len() + sack.len() //~ used_later
}

pub fn in_a_union(mut bits: Bits) -> u32 {
    let whole = unsafe { &bits.whole }; //~ borrowed `bits.whole`
    bits.half = 1; //~ E0506 invalidated `bits.half`
    *whole //~ used_later
}

pub fn until_dropped() {
    let mut level = 0;
    let _guard = Guard(&mut level); //~ borrowed `level`
    level = 1; //~ E0506 invalidated
} //~ used_later `_guard`

pub fn returned<'a>() -> &'a u32 {
    let level = 1;
    let gauge = &level; //~ borrowed `level`
    gauge //~ E0515 required
} //~ invalidated

pub fn too_short() -> u32 {
    let gauge;
    {
        let level = 1; //~ declared
        gauge = &level; //~ E0597 borrowed `level`
    } //~ invalidated
    *gauge //~ used_later
}

pub fn temporary() -> usize {
    let text = String::new().as_str(); //~ E0716 borrowed, invalidated
    text.len() //~ used_later
}

pub fn under_destructor(guard: Guard<'_>) -> &u32 {
    &*guard.0 //~ E0713 borrowed `*guard.0`, required
} //~ invalidated

pub fn escaping(level: u32) {
    let read =
        || { //~ E0373 borrowed `level`
            level //~ captured
        };
    std::thread::spawn(read); //~ required `'static`
}

pub fn unique(level: &mut u32) {
    let mut raise = || *level += 1; //~ borrowed, captured
    let mut lower = || *level -= 1; //~ E0524 invalidated, captured
    raise(); //~ used_later
    lower();
}

pub fn inside_closure(mut wheel: Wheel) {
    let mut turn = || {
        let gauge = &wheel.speed; //~ borrowed `wheel.speed`
        wheel.speed = 2; //~ E0506 invalidated `wheel.speed`
        *gauge //~ used_later
    };
    turn();
}

pub fn in_a_guard(mut load: Option<u32>) {
    match load { //~ borrowed
        None => {}
        Some(_) if { load = None; false } => {} //~ E0510 invalidated `load`
        Some(_) => {}
    }
}

pub fn around_a_loop(level: &mut u32) {
    let mut gauges = Vec::new();
    loop {
        let gauge = &mut *level; //~ E0499 invalidated, borrowed earlier turn
        gauges.push(gauge); //~ used_later
    }
}

pub async fn suspended(mut level: u32) -> u32 {
    let gauge = &level; //~ borrowed `level`
    async {}.await;
    level = 2; //~ E0506 invalidated `level`
    *gauge + level //~ used_later
}

pub fn counted_by_two_threads() {
    let mut turns = 0;
    std::thread::scope(|scope| {
        scope.spawn(|| turns += 1); //~ borrowed, captured, required
        scope.spawn(|| turns += 1); //~ E0499 invalidated, captured
    });
}
