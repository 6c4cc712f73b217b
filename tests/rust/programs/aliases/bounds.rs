// These need MIR beside the facts. Each valid function has a twin that lacks the bound.
pub trait Mill {
    type Count<'a>: 'static
    where
        Self: 'a;
    type Gauge<'a>
    where
        Self: 'a;
    fn count(&self) -> Self::Count<'_>;
    fn gauge(&self) -> Self::Gauge<'_>;
    fn orders(&self) -> impl Iterator<Item = u8> + 'static;
    fn sacks(&self) -> impl Iterator<Item = u8>;
    fn turn(&mut self);
}

pub fn associated(mill: &mut impl Mill) {
    let _count = mill.count();
    mill.turn();
    let _gauge = mill.gauge();
    mill.turn(); // error
}

pub fn bound_by_the_caller<M: Mill>(mill: &mut M)
where
    for<'a> M::Gauge<'a>: 'static,
{
    let gauge = mill.gauge();
    mill.turn();
    drop(gauge);
}

pub async fn in_a_trait(mill: &mut impl Mill) {
    for _ in mill.orders() {
        mill.turn();
        async {}.await;
    }
    for _ in mill.sacks() {
        mill.turn(); // error
    }
}

fn label<'a, T>(name: &'a u8, _: T) -> impl Copy + 'a {
    name
}

pub fn opaque(mut name: u8, mut weight: u8) {
    let tag = label(&name, &weight);
    weight += 1;
    name += 1; // error
    let _kept = (tag, weight);
}

pub struct Tally<'a, M: Mill + 'a>(M::Count<'a>);

fn tally<M: Mill>(mill: &M) -> Tally<'_, M> {
    Tally(mill.count())
}

pub fn only_dropped(mill: &mut impl Mill) {
    let first = tally(mill);
    mill.turn(); // error
    let _used = &first;
    let second = tally(mill);
    let _used = &second;
    mill.turn();
}
