// Runs a grid one block at a time, each thread as a fiber that gives way only at a barrier.

#include <ucontext.h>

enum Order { ASCENDING, DESCENDING, SHUFFLED };
const unsigned MAX_THREADS = 1024, STACK_BYTES = 1 << 18;

static struct { void* resume[5]; bool started, waiting; } fibers[MAX_THREADS];
static char stacks[MAX_THREADS][STACK_BYTES];
static void* scheduler[5];
static unsigned current;
static void (*run_thread)(const void*, unsigned);
static const void* parameters;

// `swapcontext` makes a system call, so a context serves only to get each fiber onto its stack.
__attribute__((noipa)) static void jump(void** to) { __builtin_longjmp(to, 1); }
__attribute__((noipa)) static void leave() { if (!__builtin_setjmp(fibers[current].resume)) jump(scheduler); }

static void barrier() { fibers[current].waiting = true; leave(); }
static void serve() { for (;;) { run_thread(parameters, current); leave(); } }

__attribute__((noipa)) static void start() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[current], 0, STACK_BYTES};
  makecontext(&context, serve, 0);
  fibers[current].started = true;
  setcontext(&context);
}

__attribute__((noipa)) static void advance(unsigned thread) {
  fibers[current = thread].waiting = false;
  if (__builtin_setjmp(scheduler)) return;
  if (fibers[current].started) jump(fibers[current].resume); else start();
}

// False if only some threads of a block reached a barrier.
extern "C" bool run_grid(void (*start_block)(unsigned, void (*)()), void (*thread)(const void*, unsigned),
                         const void* given, unsigned blocks, unsigned threads, Order order) {
  run_thread = thread;
  parameters = given;
  unsigned long long random = 1;
  unsigned turns[MAX_THREADS];
  for (unsigned turn = 0; turn < threads; turn++) turns[turn] = order == DESCENDING ? threads - 1 - turn : turn;
  for (unsigned long long step = 0; step < blocks; step++) {
    // Multiplying by a prime above any count of blocks permutes them.
    unsigned block = order == ASCENDING ? step : order == DESCENDING ? blocks - 1 - step : (step + 1) * 2654435761 % blocks;
    start_block(block, barrier);
    unsigned waiting;
    do {
      for (unsigned left = threads; order == SHUFFLED && left > 1; left--) {
        random = random * 6364136223846793005 + 1442695040888963407;
        unsigned other = (random >> 32) * left >> 32, held = turns[other];
        turns[other] = turns[left - 1];
        turns[left - 1] = held;
      }
      waiting = 0;
      for (unsigned turn = 0; turn < threads; turn++) {
        advance(turns[turn]);
        waiting += fibers[turns[turn]].waiting;
      }
    } while (waiting == threads);
    if (waiting) {
      for (auto& fiber : fibers) fiber.started = false;
      return false;
    }
  }
  return true;
}
