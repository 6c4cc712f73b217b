pub fn named<'upper, 'lower>(
    _first: &'upper u32, //~ declared `'upper`
    second: Option<&'lower u32>, //~ declared `'lower`
) -> Option<&'upper u32> {
    let chosen = second;
    chosen //~ lifetime required `'lower` to outlive `'upper`
}

pub fn unnamed<'a>(
    gauges: &mut Vec<&'a u32>, //~ declared `'a`
    gauge: &u32, //~ declared `gauge`
) {
    gauges.push(gauge); //~ E0621 required
}

pub fn to_a_thread(gauge: &u32) { //~ declared `gauge`
    std::thread::spawn(move || *gauge); //~ E0521 required `'static`
}

pub fn from_a_closure<'a>() {
    let _keep = |gauge: &'a u32| -> &'static u32 { //~ declared `'a`
        return gauge; //~ lifetime required
    };
}
