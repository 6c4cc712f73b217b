pub struct Load { pub sack: String, pub tag: String }

pub fn used_often(sack: String) -> usize {
    drop(sack); //~ moved `sack`
    let first = sack.len(); //~ E0382 used `sack` is borrowed
    first + sack.len()
}

pub fn on_two_paths(sack: String, wet: bool) -> String {
    if wet {
        drop(sack); //~ moved
    } else {
        let _kept = sack; //~ moved
    }
    sack //~ E0382 used
}

pub fn in_a_loop(sack: String) {
    for _ in 0..2 {
        drop(sack); //~ E0382 used, moved earlier turn
    }
}

pub fn partly(load: Load) {
    drop(load.sack); //~ moved `load.sack`
    let _other = &load.tag;
    let _whole = &load; //~ E0382 used `load`
}

pub fn restored(mut load: Load) -> Load {
    drop(load.sack);
    load.sack = String::new();
    load
}

pub fn into_a_closure(sack: String) -> usize {
    let _weigh = move || { //~ moved by this closure
        sack.len() //~ captured
    };
    sack.len() //~ E0382 used
}

pub fn sometimes_set(wet: bool) -> u32 {
    let level; //~ declared
    if wet {
        level = 1;
    }
    level //~ E0381 used `level`
}

pub fn partly_set() {
    let mut load: Load; //~ declared
    load.tag = String::new(); //~ E0381 used `load.tag`
}

pub fn shifted() {
    let mut level: u32; //~ declared
    level <<= 1; //~ E0381 used
}
