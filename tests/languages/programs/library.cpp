#include <any>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <ostream>
#include <set>
#include <stdexcept>
#include <unordered_map>
#include <variant>
#include <vector>

using Job = int (*)();
int dawn() { return 1; }
int noon() { return 2; }
int dusk() { return 3; }

struct Gate {
    virtual ~Gate() {}
    virtual int flow() { return 0; }
    virtual Gate *twin() { return this; }
};
struct Meter {
    virtual int read() { return 0; }
};
struct Weir : Meter, Gate {
    int flow() override { return 1; }
    Weir *twin() override { return this; }
};
struct Flood : std::runtime_error {
    Flood() : runtime_error("flood") {}
    const char *what() const noexcept override { return "high water"; }
};
struct Drain : std::streambuf {  /* Drain::overflow */
    int overflow(int byte) override { return byte; }
};

void members() {
    Weir weir;
    Gate *gate = &weir;
    int (Gate::*member)() = &Gate::flow;
    (gate->*member)();               /* Weir::flow (thunk) */
    std::bind(&Gate::flow, gate)();  /* Weir::flow (thunk) */
    gate->twin();                    /* Weir::twin (thunk) */
}

void exceptions() {
    try {
        throw Flood();
    } catch (const std::exception &error) {
        error.what();  /* Flood::what */
    }
    try {
        throw Weir();
    } catch (Gate &second_base) {
        second_base.flow();  /* Weir::flow (thunk) */
    }
    std::exception_ptr kept;
    try {
        throw std::make_pair(0, &dawn);
    } catch (...) {
        kept = std::current_exception();
    }
    try {
        std::rethrow_exception(kept);
    } catch (std::pair<int, Job> &thrown) {
        thrown.second();  /* dawn */
    }
}

void prepare() {}
void release(int *) {}

void callbacks() {
    Drain drain;
    std::ostream out(&drain);
    out << 'x';
    std::once_flag flag;
    std::call_once(flag, prepare);  /* prepare */
    int level;
    std::shared_ptr<int> shared(&level, release);
    shared.reset();  /* release */
    auto later = std::async(std::launch::async, [] { return &noon; });
    later.get()();  /* noon */
}

void holders() {
    std::any any = &dusk;
    std::any_cast<Job>(any)();  /* dusk */
    std::variant<int, Job> variant = &dawn;
    std::get<Job>(variant)();  /* dawn */
    std::list<Job> list{noon};
    for (Job job : list) job();  /* noon */
    std::deque<Job> queue;
    queue.push_back(dusk);
    queue.front()();  /* dusk */
    std::unordered_map<int, Job> table;
    table[1] = dawn;
    for (auto &entry : table) entry.second();  /* dawn */
    std::set<Job> set{noon, dusk};
    for (Job job : set) job();  /* noon; dusk */
    std::shared_ptr<Meter> meter = std::make_shared<Weir>();
    std::weak_ptr<Meter>(meter).lock()->read();  /* Meter::read */
}

struct Bulky {
    long padding[4];
    int operator()() { return 0; }
};

void large_function_objects() {
    std::vector<std::function<int()>> jobs;
    jobs.push_back(Bulky());
    for (auto &job : jobs) job();  /* Bulky::operator() */
}

int main() {
    members();
    exceptions();
    callbacks();
    holders();
    large_function_objects();
}
