macro_rules! raise {
    ($level:ident) => {
        $level = 2 //~ E0506 invalidated
    };
}

pub fn in_our_own(mut level: u32) -> u32 {
    let gauge = &level; //~ borrowed
    raise!(level); //~ invalidated call of the macro
    *gauge + level //~ used_later
}

pub fn in_assert(sack: String) {
    drop(sack); //~ moved
    let _note = "not_a_macro!( ; // scope 0 at lib.rs:1:1: 1:2";
    assert_eq!(sack, "flour"); //~ E0382 used
}

pub fn borrowed_by_assert(mut level: u32) {
    let gauge = &mut level; //~ borrowed
    println!("before");
    assert_eq!( //~ E0502 invalidated
        level, 1
    );
    *gauge = 2; //~ used_later
}

pub fn used_later_by_assert(mut level: u32) {
    let gauge = &level; //~ borrowed
    level = 2; //~ E0506 invalidated
    assert_ne!(*gauge, level); //~ used_later
}

pub fn dropped_vector() -> usize {
    let view = vec![1, 2].as_slice(); //~ E0716 borrowed, invalidated
    view.len() //~ used_later
}

pub fn one_of_many_alike(sack: String, spare: String, wet: bool) {
    assert_eq!(sack, spare);
    let top = sack; //~ moved
    assert_ne!(spare, top);
    for _ in vec![1, 2] {
        assert_ne!(spare, top);
    }
    if wet {
        assert_eq!(spare, top);
    } else {
        assert_eq!(top, spare);
        assert_eq!(spare, sack); //~ E0382 used
        assert_eq!(spare, sack);
    }
}
