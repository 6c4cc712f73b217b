"""Seeded C programs that keep pointers, and pass them around, in the ways that real ones do.

Each member gets a value when its object is made, and a tag says what a union or a `void *` holds. So any step may
follow any other. Each line has one statement, and each stored function is a new one, so no miss hides behind a hit.

The programs rely on two things that ISO C leaves undefined and every ABI allows: a static buffer is used as structs,
and a function that takes a pointer to a struct is called as one that takes a `void *`.
"""

from itertools import count
from random import Random
from string import Template
from typing import NamedTuple

_PRELUDE = """\
typedef unsigned long size_t;
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), abort(void);
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);
#define offsetof __builtin_offsetof
#define KEPT static __attribute__((noinline))
typedef void (*action)(void);
struct link { struct link *next; };
struct base { long count; action run; };
volatile long sink, zero;
"""

_HELPERS = {
    "checked": "KEPT void *checked(size_t size) { void *made = malloc(size); if (!made) abort(); return made; }",
    "allocate_into": "KEPT void allocate_into(void **out, size_t size) { *out = malloc(size); }",
    "hooks": "struct { void *(*allocate)(size_t); } hooks = {malloc};",
    "from_buffer": """static _Alignas(16) char buffer[1 << 18]; static size_t used;
        KEPT void *from_buffer(size_t size) { void *made = buffer + used; used += (size + 15) & -16; return made; }""",
    "from_pool": """static struct { char *free, *end; } pool;
        KEPT void *from_pool(size_t size) {
        if (!pool.free) { pool.free = malloc(1 << 18); pool.end = pool.free + (1 << 18); }
        char *made = pool.free;
        pool.free += (size + 15) & -16;
        return made; }""",
    "from_chunk": """static struct chunk { struct chunk *next; size_t used; char bytes[]; } *chunk;
        KEPT void *from_chunk(size_t size) {
        if (!chunk) chunk = calloc(1, 1 << 18);
        void *made = chunk->bytes + chunk->used;
        chunk->used += (size + 15) & -16;
        return made; }""",
    "after_header": """struct header { size_t size; struct header *next; } *headers;
        KEPT void *after_header(size_t size) {
        struct header *header = malloc(sizeof *header + size);
        header->size = size;
        header->next = headers; headers = header;
        return header + 1; }""",
    "recycle": """static struct spare { struct spare *next; } *spares;
        KEPT void recycle(void *old) { struct spare *spare = old; spare->next = spares; spares = spare; }
        KEPT void *recycled(void) {
        struct spare *made = spares;
        if (!made) return malloc(1 << 14);
        spares = made->next;
        return made; }""",
    "same": "KEPT void *same(void *given) { return given; }",
    "vector_": """static struct { void **items; long count; } vector;
        KEPT void vector_push(void *item) {
        vector.items = realloc(vector.items, (vector.count + 1) * sizeof item);
        vector.items[vector.count++] = item; }
        KEPT void *vector_top(void) { return vector.items[vector.count - 1]; }""",
    "list_push": """static struct cell { struct cell *next; void *item; } *list;
        KEPT void list_push(void *item) {
        struct cell *cell = malloc(sizeof *cell);
        cell->item = item;
        cell->next = list; list = cell; }""",
    "last_of": """KEPT void *last_of(int count, ...) {
        __builtin_va_list rest; void *last = 0; __builtin_va_start(rest, count);
        while (count--) last = __builtin_va_arg(rest, void *);
        __builtin_va_end(rest); return last; }""",
    "copy_bytes": """KEPT void copy_bytes(void *to, const void *from, size_t size) {
        char *target = to; const char *source = from;
        while (size--) *target++ = *source++; }""",
    "copy_indexed": """KEPT void copy_indexed(unsigned char *to, const unsigned char *from, size_t size) {
        for (size_t i = 0; i < size; i++) to[i] = from[i]; }""",
    "copy_any": "KEPT void copy_any(void *to, const void *from, size_t size) { memcpy(to, from, size); }",
    "duplicate": "KEPT void *duplicate(const void *from, size_t size) { return memcpy(malloc(size), from, size); }",
    "run_base": "KEPT void run_base(struct base *base) {\nsink = base->count;\nbase->run(); }",
    "apply": "KEPT void apply(void (*callback)(void *), void *context) { callback(context); }",
}
"""Each is part of the programs that mention its key."""

# In these, `$new` is to point to a `$T`, `$old` does, `$x` is a fresh name, and `$i` is 0 or 1.
_ALLOCATIONS = [
    "static $T $x; $new = &$x;",
    "$T $x; $new = &$x;",
    "static $T $x[3]; $new = &$x[$i];",
    "$T $x[2]; $new = $x + $i;",
    "static struct { long before; $T inner; } $x; $new = &$x.inner;",
    "$new = malloc(sizeof($T));",
    "$new = calloc(3, sizeof($T)); $new += $i;",
    "$new = checked(sizeof($T));",
    "$new = hooks.allocate(sizeof($T));",
    "void *$x; allocate_into(&$x, sizeof($T)); $new = $x;",
    "$new = from_buffer(sizeof($T));",
    "$new = from_pool(sizeof($T));",
    "$new = from_chunk(sizeof($T));",
    "$new = after_header(sizeof($T));",
    "recycle(recycled()); $new = recycled();\nmemset($new, 0, sizeof($T));",
    "struct base *$x = recycled();\n$x->count = 1;\nrecycle($x); $new = recycled();\nmemset($new, 0, sizeof($T));",
]
_ROUTES = [
    "$new = same($old);",
    "vector_push($old); $new = vector_top();",
    "list_push($old); $new = list->item;",
    "$new = last_of(2, (void *)&sink, (void *)$old);",
    "static void *$x[2];\n$x[$i] = $old;\n$new = $x[$i];",
    "static size_t $x;\n$x = (size_t)$old;\n$new = ($T *)$x;",
    "static size_t $x;\n$x = (size_t)$old | 1;\n$new = ($T *)($x & ~1ul);",
    "static union { $T *typed; void *any; size_t bits; } $x;\n$x.any = $old;\n$new = $x.typed;",
    "static union { $T *typed; size_t bits; } $x;\n$x.typed = $old;\n$new = ($T *)$x.bits;",
    "static char $x[24];\nmemcpy($x + $i, &$old, 8);\nmemcpy(&$new, $x + $i, 8);",
    "copy_bytes(&$new, &$old, 8);",
    "copy_any(&$new, &$old, 8);",
    "static char *$x;\n$x = (char *)$old;\n$new = ($T *)$x;",
    "action $x = (action)same; $new = ((void *(*)(void *))$x)($old);",
]
_COPIES = [
    "*$new = *$old;",
    "memcpy($new, $old, sizeof($T));",
    "memmove($new, $old, sizeof($T) + zero);",
    "copy_any($new, $old, sizeof($T));",
    "copy_bytes($new, $old, sizeof($T));",
    "copy_indexed((unsigned char *)$new, (unsigned char *)$old, sizeof($T));",
    "static char $x[sizeof($T)];\nmemcpy($x, $old, sizeof $x);\nmemcpy($new, $x, sizeof $x);",
    "$new = duplicate($old, sizeof($T));",
]
_DECLARATIONS = {
    "number": "long $x;",
    "text": "char $x[12];",
    "action": "action $x;",
    "actions": "action $x[2];",
    "link": "struct link $x;",
    "pointer": "$T *$x;",
    "inner": "$T $x;",
    "inners": "$T $x[2];",
    "union": "int ${x}_tag; union { action run; $T *pointer; long number; } $x;",
    "any": "int ${x}_tag; void *$x;",
}


class _Member(NamedTuple):
    kind: str
    name: str
    struct: str | None = None


def random_program(seed, steps=12):
    return _Generator(seed).program(steps)


class _Generator:
    def __init__(self, seed):
        self.rng, self.numbers = Random(seed), count()
        self.above, self.lines = [], []
        self.members, self.based, self.constructors = {}, [], {}
        self.pointers = []
        """The variables in scope, each with the struct that it points to."""

    def program(self, steps):
        for _ in range(self.rng.randint(2, 4)):
            self.declare_struct()
        self.create(self.rng.choice(list(self.members)))
        choices = [self.create_any, self.route, self.copy, self.enter, self.call_back, self.write, self.read]
        for step in self.rng.choices(choices, [2, 5, 2, 3, 1, 2, 1], k=steps):
            step(*self.rng.choice(self.pointers[-4:]))
        for pointer, struct in self.pointers[-6:]:
            self.read(pointer, struct)
        text = "\n".join([*self.above, "int main(void) {", *self.lines, "}\n"])
        helpers = [line.strip() + "\n" for key, code in _HELPERS.items() if key in text for line in code.splitlines()]
        return _PRELUDE + "".join(helpers) + text

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def index(self):
        return self.rng.choice(["0", "1", "zero", "(zero + 1)"])

    def emit(self, template, **names):
        self.lines.append(Template(template).substitute(names, x=self.name("x"), i=self.index()))

    def declare_struct(self):
        struct, rng = "struct " + self.name("s"), self.rng
        kinds = list(_DECLARATIONS)[: None if self.members else 5]
        members = [
            _Member(kind, self.name("m"), rng.choice([*self.members] or [None]))
            for kind in rng.sample([*rng.choices(kinds, k=3), "action"], 4)
        ]
        text = " ".join(Template(_DECLARATIONS[kind]).substitute(x=name, T=inner) for kind, name, inner in members)
        if prefix := rng.choice(["", "", "struct base base;", "long count; action run;"]):
            path = "base." if prefix.startswith("struct") else ""
            members += [_Member("number", path + "count"), _Member("action", path + "run")]
            self.based.append(struct)
        self.members[struct] = members
        self.above.append(f"{struct} {{ {prefix} {text} }};")

    def new_action(self):
        name = self.name("f")
        self.above.append(f"static void {name}(void) {{ sink = {name[1:]}; }}")
        return name

    def define(self, heading, body):
        outer, self.lines, self.pointers = (self.lines, self.pointers), [], []
        body()
        self.above += [f"{self.rng.choice(['static', 'KEPT'])} {heading} {{", *self.lines, "}"]
        self.lines, self.pointers = outer

    def derive(self, struct, *templates, **names):
        new = self.name("p")
        self.emit("\n".join(["$T *$new;", *templates]), T=struct, new=new, **names)
        return new

    def allocate(self, struct, may_be_local):
        lasting = [each for each in _ALLOCATIONS if may_be_local or not each.startswith("$T")]
        return self.derive(struct, self.rng.choice(lasting))

    def create(self, struct, may_be_local=True):
        if self.rng.random() < 0.4:
            new = self.derive(struct, f"$new = {self.constructor(struct)}();")
        else:
            new = self.allocate(struct, may_be_local)
            self.initialize(new + "->", struct)
        self.pointers.append((new, struct))
        return new

    def create_any(self, *_):
        self.create(self.rng.choice(list(self.members)))

    def constructor(self, struct):
        def body():
            new = self.allocate(struct, may_be_local=False)
            self.initialize(new + "->", struct)
            self.emit(f"return {new};")

        if struct not in self.constructors:
            name = self.name("make")
            self.define(f"{self.rng.choice([struct, struct, 'void'])} *{name}(void)", body)
            self.constructors[struct] = name
        return self.constructors[struct]

    def existing(self, struct):
        known = [pointer for pointer, each in self.pointers if each == struct]
        return self.rng.choice(known) if known else self.create(struct, may_be_local=False)

    def initialize(self, owner, struct):
        for member in self.members[struct]:
            for index in "01" if member.kind in ("actions", "inners") else "0":
                self.assign(owner, member, index)

    def place(self, owner, member, declared):
        """The member, by its name or by one of the ways to its address."""
        named, struct = owner + member, f"__typeof__({owner[:-1] if owner[-1] == '.' else '*' + owner[:-2]})"
        start = f"&{owner[:-1]}" if owner[-1] == "." else owner[:-2]
        ways = [
            named,
            f"(*({declared} *)same(&{named}))",
            f"(*({declared} *)((char *){start} + offsetof({struct}, {member})))",
            f"(*({declared} *)((char *){start} + (offsetof({struct}, {member}) + zero)))",
        ]
        return self.rng.choices(ways, [15, 1, 1, 1])[0]

    def assign(self, owner, member, index):
        kind, name, struct = member
        named = owner + name
        match kind:
            case "number":
                self.emit(f"{self.place(owner, name, 'long')} = 1;")
            case "text":
                self.emit(self.rng.choice([f'memcpy({named}, "eleven long", 12);', f"memset({named}, 1, 12);"]))
            case "action":
                self.emit(f"{self.place(owner, name, 'action')} = {self.new_action()};")
            case "actions":
                self.emit(f"{named}[{index}] = {self.new_action()};")
            case "link":
                self.emit(f"{named}.next = &{named};")
            case "pointer":
                self.emit(f"{self.place(owner, name, struct + ' *')} = {self.existing(struct)};")
            case "inner" | "inners":
                self.initialize(f"{named}[{index}]." if kind == "inners" else named + ".", struct)
            case "union" | "any":
                tag = self.rng.randrange(2)
                value = self.existing(struct) if tag else self.new_action()
                chosen = "" if kind == "any" else ".pointer" if tag else ".run"
                self.emit(f"{named}_tag = {tag};\n{named}{chosen} = {'' if chosen else '(void *)'}{value};")

    def write(self, pointer, struct):
        self.assign(pointer + "->", self.rng.choice(self.members[struct]), self.index())

    def read(self, pointer, struct):
        if struct in self.based and self.rng.random() < 0.5:
            self.emit(f"run_base((struct base *){pointer});")
        for member in self.members[struct]:
            self.use(pointer + "->", member)

    def use(self, owner, member):
        kind, name, struct = member
        named = owner + name
        inside = struct and self.rng.choice([each for each in self.members[struct] if each.kind == "action"])
        match kind:
            case "number":
                self.emit(f"sink = {self.place(owner, name, 'long')};")
            case "text":
                self.emit(f"sink = {named}[$i];")
            case "action":
                self.emit(f"{self.place(owner, name, 'action')}();")
            case "actions":
                self.emit(f"{named}[$i]();")
            case "link":
                self.emit(f"sink = !{named}.next->next;")
            case "pointer":
                self.use(self.place(owner, name, struct + " *") + "->", inside)
            case "inner" | "inners":
                self.use(f"{named}[{self.index()}]." if kind == "inners" else named + ".", inside)
            case "union":
                self.emit(f"if ({named}_tag) {named}.pointer->{inside.name}();\nelse {named}.run();")
            case "any":
                self.emit(f"if ({named}_tag) (({struct} *){named})->{inside.name}();\nelse ((action){named})();")

    def route(self, pointer, struct):
        routes = [self.rng.choice(_ROUTES)] * 3
        if struct in self.based:
            routes.append("static struct base *$x;\n$x = (struct base *)$old;\n$new = ($T *)$x;")
        for kind, name, inner in self.members[struct]:
            if kind in ("link", "inner"):
                held = self.rng.choice([f"&$old->{name}", f"same(&$old->{name})"])
                routes.append(
                    f"static {inner if kind == 'inner' else 'struct link'} *$x;\n$x = {held};\n"
                    f"$new = ($T *)((char *)$x - offsetof($T, {name}));"
                )
        self.pointers.append((self.derive(struct, self.rng.choice(routes), old=pointer), struct))

    def copy(self, pointer, struct):
        new = self.allocate(struct, may_be_local=True)
        self.emit(self.rng.choice(_COPIES), T=struct, new=new, old=pointer)
        self.pointers.append((new, struct))

    def enter(self, pointer, struct):
        ways = {"pointer": "{}", "inner": "&{}", "inners": "&{}[$i]"}
        if members := [each for each in self.members[struct] if each.kind in ways]:
            kind, name, inner = self.rng.choice(members)
            self.pointers.append((self.derive(inner, f"$new = {ways[kind].format(f'{pointer}->{name}')};"), inner))

    def call_back(self, pointer, struct):
        def body():
            own = self.derive(struct, "$new = given;")
            self.write(own, struct)
            self.read(own, struct)

        name = self.name("callback")
        self.define(f"void {name}({self.rng.choice([struct, 'void'])} *given)", body)
        self.emit(f"apply((void (*)(void *)){name}, {pointer});")
