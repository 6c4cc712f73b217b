fn sharpen() {}

fn main() { sharpen() }
