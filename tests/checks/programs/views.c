/* One piece of memory, seen through several types. */
#include "marks.h"

struct pair { action first, second; };

union either { struct pair named; action indexed[2]; uintptr_t bits; };
void fill_either(union either *either, action first, action second) {
    either->bits = (uintptr_t)first, either->indexed[1] = second;
}
KIND(unions) {
    union either either;
    fill_either(&either, unions_a, unions_b);
    either.named.first(HERE);
    either.named.second(HERE);
}

struct node { struct node *next, *previous; };
struct job { action before; int id; struct node node; action after; };
void run_jobs(struct node *head) {
    for (struct node *at = head->next; at != head; at = at->next) {
        CONTAINER(at, struct job, node)->before(HERE);
        ((struct job *)((uintptr_t)at - offsetof(struct job, node)))->after(HERE);
    }
}
KIND(intrusive) {
    struct job *job = malloc(sizeof *job);
    struct node head = {&job->node, &job->node};
    *job = (struct job){intrusive_a, 0, {&head, &head}, intrusive_b};
    run_jobs(&head);
}

struct base { int kind; action draw; };
struct circle { struct base base; action grow; };
void draw(struct base *shape) {
    shape->draw(HERE);
    ((struct circle *)shape)->grow(HERE);
}
KIND(first_member) {
    struct circle circle = {{0, first_member_a}, first_member_b};
    draw(&circle.base);
}

struct header { long count; action destroy; };
struct text { long count; action destroy; action print; char bytes[8]; };
struct grouped { long count; struct { action destroy, print; } methods; };
struct slotted { long count; action slots[2]; };
void destroy(struct header *any) { any->destroy(HERE); }
KIND(common_prefix) {
    struct text text = {1, common_prefix_a, common_prefix_b};
    destroy((void *)&text);
}

void print_grouped(struct text *text) { text[zero].print(HERE); }
KIND(regrouped) {
    struct grouped grouped = {1, {regrouped_a, regrouped_b}};
    print_grouped((void *)&grouped);
}

void print_slotted(struct text *text) { text[zero].print(HERE); }
KIND(slots) {
    struct slotted slotted;
    slotted.slots[one] = slots_a;
    print_slotted((void *)&slotted);
}

/* The function changes its member twice, each time by a cast. */
struct far { long a, b, c; action run; };
struct far_twin { long a, b, c; action run; int more; };
void relay(struct far *to, struct header *from) { to[zero].run = from[zero].destroy; }
KIND(relayed) {
    struct text text = {1, relayed_a, relayed_b};
    struct far_twin twin[2];
    relay((void *)twin, (void *)&text);
    twin[zero].run(HERE);
}

struct setting { size_t offset; action value; };
void apply(void *object, const struct setting *setting) {
    *(action *)((char *)object + setting->offset) = setting->value;
}
KIND(offsets) {
    static const struct setting setting = {offsetof(struct far, run), offsets_a};
    struct far far[2] = {0};
    apply(far, &setting);
    far[zero].run(HERE);
    (*(action *)((char *)far + one * offsetof(struct far, run)))(HERE);
}

void inherit(void *to, size_t to_offset, void *from, size_t from_offset) {
    *(action *)((char *)to + to_offset) = *(action *)((char *)from + from_offset);
}
KIND(inherited) {
    struct header from = {0, inherited_a};
    struct far to[2];
    inherit(to, one * offsetof(struct far, run), &from, one * offsetof(struct header, destroy));
    to[zero].run(HERE);
}

struct opened { short a; action first, second; };
void put(action *slot, action *from) { *slot = *from; }
KIND(member_address) {
    struct opened opened = {0, member_address_a};
    put(&opened.second, &opened.first);
    opened.second(HERE);
}

uintptr_t tag(struct pair *pair) { return (uintptr_t)pair | 1; }
char *tag_by_byte(struct pair *pair) { return (char *)pair + 1; }
uintptr_t tag_by_four(struct pair *pair) { return (uintptr_t)pair + 4; }
KIND(tagged) {
    _Alignas(8) struct pair first = {tagged_a, tagged_b}, second = first, third = first;
    ((struct pair *)(tag(&first) & ~(uintptr_t)3))->second(HERE);
    ((struct pair *)(tag_by_byte(&second) - 1))->second(HERE); // and others
    ((struct pair *)(tag_by_four(&third) & ~(uintptr_t)7))->second(HERE); // and others
}

union boxed { double real; uint64_t bits; };
double box(action run) { return (union boxed){.bits = 0x7FFC000000000000 | (uintptr_t)run}.real; }
uint64_t shift(action run) { return (uint64_t)(uintptr_t)run << 8 | 5; }
KIND(encoded) {
    ((action)(uintptr_t)((union boxed){box(encoded_a)}.bits & 0xFFFFFFFFFFFF))(HERE);
    ((action)(uintptr_t)(shift(encoded_b) >> 8))(HERE);
}

uintptr_t mangle(action run) { return (uintptr_t)run ^ (0x5A5A * one); }
uintptr_t negate(action run) { return -(uintptr_t)run; }
KIND(mangled) {
    ((action)(mangle(mangled_a) ^ 0x5A5A))(HERE);
    ((action)-negate(mangled_b))(HERE);
}

KIND(arithmetic) {
    uintptr_t sum;
    if (!__builtin_add_overflow((uintptr_t)arithmetic_a, zero, &sum)) ((action)sum)(HERE);
    ((action)((char *)0 + ((uintptr_t)arithmetic_b + zero)))(HERE);
}

void join_halves(uint32_t high, uint32_t low) { ((action)(uintptr_t)((uint64_t)high << 32 | low))(HERE); }
KIND(split) {
    uint64_t bits = (uintptr_t)split_a;
    join_halves(bits >> 32, bits);
}

void spell(unsigned char *bytes, action run) {
    uint64_t bits = (uintptr_t)run;
    bytes[0] = bits, bytes[1] = bits >> 8, bytes[2] = bits >> 16, bytes[3] = bits >> 24;
    bytes[4] = bits >> 32, bytes[5] = bits >> 40, bytes[6] = bits >> 48, bytes[7] = bits >> 56;
}
KIND(spelled) {
    action run[2];
    spell((void *)run, spelled_a);
    run[0](HERE);
}

struct fields { uint64_t flag : 1, address : 63; };
void run_fields(struct fields *fields) { ((action)(uintptr_t)fields->address)(HERE); }
KIND(bit_fields) { run_fields(&(struct fields){1, (uintptr_t)bit_fields_a + zero}); }

int main(void) {
    unions(), intrusive(), first_member(), common_prefix(), regrouped(), slots(), relayed(), offsets(), inherited();
    member_address(), tagged(), encoded(), mangled(), arithmetic(), split(), spelled(), bit_fields();
}
