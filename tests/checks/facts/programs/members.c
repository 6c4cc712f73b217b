/* A comment lists the members that its line reads (r:) and writes (w:). Any other line with a place touches none. */
void *memcpy(void *, const void *, unsigned long);
void *memset(void *, int, unsigned long);
void *allocate(void);

struct point { int x, y; };
typedef struct { struct point corner; long area; } box;
typedef struct node_s { struct node_s *next; box shape; char name[200]; struct point path[3]; } node_t;
struct flags { unsigned low : 1, middle : 3, high : 4; int sign : 5, last : 19; char plain; unsigned after : 2; };
union number { long whole; double real; char *text; struct point pair; };
struct tagged {
    int kind;
    union { int code; float ratio; };
    struct { short width, height; } size;
    union number number;
};
struct packet { int length; char bytes[]; };
struct hooks { node_t *(*make)(void); };
struct link { struct link *previous; };
struct item { long key; struct link link; };

node_t first;
box boxes[20];
struct flags global_flags;
static struct { int verbose, level; } settings;
_Thread_local struct point cursor;
node_t *find(void) { return &first; }

void plain(struct point *point, const node_t *node, box *shape) {
    point->x = 1; // w:point.x
    point->y += 2; // r:point.y w:point.y
    shape->area = node->next->shape.corner.y; // w:box.area r:node_s.next r:node_s.shape r:box.corner r:point.y
    int *inside = &point->x;
    *inside = 3;
}

void arrays(node_t *node, struct packet *packet, struct point *points, int at) {
    node->name[at] = 0; // w:node_s.name
    *(node->name + at - 1) = 0; // w:node_s.name
    node->path[2].y = 0; // w:node_s.path w:point.y
    points[at].x = points[7].y; // w:point.x r:point.y
    packet->bytes[9] = 0; // w:packet.bytes
}

void globals(int at) {
    first.next = 0; // w:node_s.next
    first.shape.corner.x = 0; // w:node_s.shape w:box.corner w:point.x
    first.path[1].y = 0; // w:node_s.path w:point.y
    first.name[at] = first.name[150]; // w:node_s.name r:node_s.name
    boxes[0].corner.x = 0; // w:box.corner w:point.x
    boxes[13].area = boxes[at].corner.y; // w:box.area r:box.corner r:point.y
    settings.verbose = settings.level; // w:settings.verbose r:settings.level
    cursor.x = 0; // w:point.x
}

int bit_fields(struct flags *flags, int value) {
    flags->low = 1; // w:flags.low
    flags->middle = 0; // w:flags.middle
    flags->high = value; // w:flags.high
    flags->sign++; // r:flags.sign w:flags.sign
    flags->plain &= 3; // r:flags.plain w:flags.plain
    flags->after = flags->last; // w:flags.after r:flags.last
    global_flags.middle = global_flags.low; // w:flags.middle r:flags.low
    return flags->high & 2; // r:flags.high
}

void unions(struct tagged *tagged, union number *number) {
    number->whole = 1; // w:number.whole
    number->real = 1; // w:number.real
    number->text = 0; // w:number.text
    tagged->number.pair.y = 1; // w:tagged.number w:number.pair w:point.y
    tagged->code = tagged->ratio; // w:tagged.code r:tagged.ratio
    tagged->size.height = 1; // w:tagged.size w:tagged.size.height
}

void copies(node_t *node, box *shape, struct point *point, unsigned long length) {
    *point = shape->corner; // w:point.x w:point.y r:box.corner r:point.x r:point.y
    memset(shape, 0, sizeof *shape); // w:box.corner w:box.area w:point.x w:point.y
    memset(&shape->corner.y, 0, 12); // w:box.corner w:box.area w:point.y
    memcpy(node->name, "text", 5); // w:node_s.name
    memcpy(node->name + 2, "text", length); // w:node_s.name
    memcpy(first.name, "text", length); // w:node_s.name
    memset(point, 0, length); // w:point.x w:point.y
}

void casts(void *opaque, struct link *link, node_t *node, struct hooks *hooks, int which) {
    ((box *)opaque)->area = 0; // w:box.area
    ((struct item *)((char *)link - 8))->key = 0; // w:item.key
    ((struct packet *)node->name)->length = 0; // w:node_s.name w:packet.length
    *(char *)node = 0; // w:node_s.next
    find()->next = 0; // w:node_s.next
    hooks->make()->next = 0; // r:hooks.make w:node_s.next
    (which ? node : find())->next = 0; // w:node_s.next
    __atomic_fetch_add(&node->shape.area, 1, 0); // r:node_s.shape r:box.area w:node_s.shape w:box.area
}
