#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

namespace mill {
struct Gate {
    virtual ~Gate() {}
    virtual int flow() const = 0;
    virtual int width() const { return 1; }
};
struct Sluice : Gate {
    ~Sluice() override {}
    int flow() const override { return 2; }
};
struct Weir : Gate {
    ~Weir() override {}
    int flow() const override { return 3; }
    int width() const override { return 4; }
};
struct Spillway : Gate {
    int flow() const override { return 5; }
};
struct Meter {
    virtual int read() { return 6; }
    virtual int reset() { return 7; }
};
struct MeteredWeir : Weir, Meter {
    int flow() const override { return 8; }
    int read() override { return 9; }
};

struct Part {
    virtual int wear() { return 0; }
};
struct Axle : virtual Part {
    int wear() override { return 1; }
};
struct Rim : virtual Part {};
struct Wheel : Axle, Rim {};

struct Panel {
    int up() { return 1; }
    int down() { return 2; }
    int stop() { return 3; }
};
struct Volume {
    int litres;
    Volume operator+(Volume other) const { return {litres + other.litres}; }
    bool operator<(Volume other) const { return litres < other.litres; }
    explicit operator bool() const { return litres; }
};

int grind(int grain) { return grain; }
int grind(double grain) { return grain > 0; }
template <class T> T twice(T value) { return value + value; }
}  // namespace mill
using namespace mill;

int dawn() { return 1; }
int noon() { return 2; }
int dusk() { return 3; }
int night() { return 4; }
int unused() { return 5; }

struct Ledger {
    Ledger() { dawn(); }
    ~Ledger() { dusk(); }
} ledger;
struct Diary {
    ~Diary() { night(); }
};

int virtual_calls(bool is_wet) {
    Sluice sluice;
    Weir weir;
    Gate *either = is_wet ? static_cast<Gate *>(&sluice) : &weir, *one = &sluice;
    int sum = either->flow();  /* mill::Sluice::flow; mill::Weir::flow */
    sum += either->width();    /* mill::Gate::width; mill::Weir::width */
    sum += one->flow();        /* mill::Sluice::flow */
    return sum;
}

int several_bases() {
    MeteredWeir both;
    Gate &gate = both;
    Meter &meter = both;
    int sum = gate.flow();  /* mill::MeteredWeir::flow */
    sum += meter.read();    /* mill::MeteredWeir::read (thunk) */
    sum += meter.reset();   /* mill::Meter::reset */
    Meter *across = dynamic_cast<Meter *>(&gate);
    sum += across->read();  /* mill::MeteredWeir::read (thunk) */
    return sum;
}

int virtual_base() {
    Wheel wheel;
    Axle &axle = wheel;
    return axle.wear();  /* mill::Axle::wear */
}

int member_pointers(bool is_wet) {
    Panel panel;
    int (Panel::*move)() = is_wet ? &Panel::up : &Panel::down, (Panel::*halt)() = &Panel::stop;
    int sum = (panel.*move)();  /* mill::Panel::down; mill::Panel::up */
    sum += (panel.*halt)();     /* mill::Panel::stop */
    return sum;
}

int overloads() {
    int (*fine)(double) = grind;
    int sum = grind(1);  /* mill::grind(int) */
    sum += fine(1);      /* mill::grind(double) */
    sum += twice(1);     /* mill::twice<int> */
    Volume some{1};
    some = twice(some);  /* mill::twice<mill::Volume> */
    return some ? sum : 0;  /* mill::Volume::operator bool */
}

int lambdas() {
    int (*job)() = noon;
    auto holder = [job] {
        return job();  /* noon */
    };
    int (*plain)() = [] { return night(); };
    return holder() + plain();
}

int function_objects() {
    std::function<int()> first = dawn, second = dusk, copy = first;
    int sum = first();  /* dawn */
    sum += second();    /* dusk */
    sum += copy();      /* dawn */
    return sum;
}

int smart_pointers() {
    std::unique_ptr<Gate> own = std::make_unique<Sluice>();
    std::shared_ptr<Gate> shared = std::make_shared<Weir>(), copy = shared;
    int sum = own->flow();  /* mill::Sluice::flow */
    sum += copy->flow();    /* mill::Weir::flow */
    own.reset();            /* mill::Sluice::~Sluice */
    return sum;
}

int containers() {
    std::vector<std::unique_ptr<Gate>> gates;
    gates.push_back(std::make_unique<Sluice>());
    gates.push_back(std::make_unique<Spillway>());
    int sum = gates[0]->flow();  /* mill::Sluice::flow; mill::Spillway::flow */
    std::map<int, int (*)()> early, late;
    early[0] = dawn;
    late[0] = night;
    sum += early.at(0)();  /* dawn */
    sum += late[0]();      /* night */
    Volume volumes[] = {{2}, {1}};
    sum += std::min_element(volumes, volumes + 2)->litres;  /* mill::Volume::operator< */
    return sum;
}

struct Alarm {
    int (*answer)();
};
void ring(bool is_wet) {
    if (is_wet) throw Alarm{noon};
}
int exceptions(bool is_wet) {
    try {
        ring(is_wet);
    } catch (const Alarm &alarm) {
        return alarm.answer();  /* noon */
    }
    return 0;
}

void shift() { static Diary diary; }
void threads() {
    std::thread worker(shift);
    worker.join();
}

int check(int level, int limit) {
    if (level > limit)  // +caught +after
        throw level;    // +caught +thinvalue
    return 0;
}
int guarded(int base) {
    int level = base + 1; // +caught +after +thinvalue >onward
    int limit = base + 2; // +caught +after -thinvalue -onward
    int other = base + 3; // -thinvalue -onward
    int seen = 0, passed = 0;
    try {
        check(level, limit);  // +caught +after
        passed = 1;           // <after +onward
    } catch (int thrown) {
        seen = thrown;  // <caught <thinvalue +onward -after
    }
    return seen + passed + other;
}

int stored() {
    int kept = 11;   // +thinelement
    int spare = 12;  // -thinelement
    std::vector<int> first, second;
    first.push_back(kept);    // +thinelement
    second.push_back(spare);  // -thinelement
    int got = first[0];       // <thinelement
    return got + second[0];
}

int main(int count, char **) {
    bool is_wet = count > 1;
    virtual_calls(is_wet);
    several_bases();
    virtual_base();
    member_pointers(is_wet);
    overloads();
    lambdas();
    function_objects();
    smart_pointers();
    containers();
    exceptions(is_wet);
    threads();
    guarded(count);
    stored();
}
