// What NVRTC gives a kernel, for g++. It includes nothing, so that a kernel compiles quickly.

#define __device__
#define __global__ __attribute__((visibility("hidden")))
#define __forceinline__ inline
#define __launch_bounds__(size)
#define __shared__ __attribute__((section("shared_memory")))

static struct { unsigned x; } threadIdx, blockIdx;
static void (*wait_at_barrier)();

// The linker marks the ends of a section, but only of one that is not empty.
static __shared__ __attribute__((used)) char no_shared_memory;
extern "C" __attribute__((visibility("hidden"))) char __start_shared_memory[], __stop_shared_memory[];

extern "C" void start_block(unsigned block, void (*barrier)()) {
  blockIdx.x = block;
  wait_at_barrier = barrier;
  __builtin_memset(__start_shared_memory, 0xA5, __stop_shared_memory - __start_shared_memory);
}

static void __syncthreads() {
  unsigned own = threadIdx.x;
  wait_at_barrier();
  threadIdx.x = own;
}

static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
static long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
#define FUNCTION(name) \
  template <class... T> static float name##f(T... values) { return __builtin_##name##f(values...); } \
  template <class... T> static double name(T... values) { return __builtin_##name(values...); }
FUNCTION(floor) FUNCTION(ceil) FUNCTION(fabs) FUNCTION(sqrt) FUNCTION(fma)
FUNCTION(exp) FUNCTION(log) FUNCTION(pow) FUNCTION(sin) FUNCTION(cos)
static int __popc(unsigned value) { return __builtin_popcount(value); }
static int __popcll(unsigned long long value) { return __builtin_popcountll(value); }
static int __clz(int value) { return value ? __builtin_clz(value) : 32; }
static int __clzll(long long value) { return value ? __builtin_clzll(value) : 64; }

// One thread runs at a time.
template <class T> static T atomicExch(T* cell, T value) { T old = *cell; *cell = value; return old; }
template <class T> static T atomicAdd(T* cell, T value) { return atomicExch(cell, (T)((unsigned)*cell + value)); }
template <class T> static T atomicMin(T* cell, T value) { return atomicExch(cell, value < *cell ? value : *cell); }
template <class T> static T atomicMax(T* cell, T value) { return atomicExch(cell, value > *cell ? value : *cell); }
template <class T> static T atomicAnd(T* cell, T value) { return atomicExch(cell, *cell & value); }
template <class T> static T atomicOr(T* cell, T value) { return atomicExch(cell, *cell | value); }
template <class T> static T atomicXor(T* cell, T value) { return atomicExch(cell, *cell ^ value); }
template <class T> static T atomicCAS(T* cell, T expected, T value) {
  return atomicExch(cell, *cell == expected ? value : *cell);
}

// Headrace's kernels reach a warp's operation with their whole block, so the block's barrier can stand for the warp's.
template <class T> static T __shfl_sync(unsigned, T value, int lane) {
  static T offered[1024];
  offered[threadIdx.x] = value;
  __syncthreads();
  value = offered[threadIdx.x / 32 * 32 + lane % 32];
  __syncthreads();
  return value;
}
template <class T> static T __shfl_down_sync(unsigned mask, T value, unsigned delta) {
  unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, lane + delta < 32 ? lane + delta : lane);
}
static unsigned __ballot_sync(unsigned, int vote) {
  static bool votes[1024];
  votes[threadIdx.x] = vote;
  __syncthreads();
  unsigned bits = 0;
  for (unsigned lane = 0; lane < 32; lane++) bits |= (unsigned)votes[threadIdx.x / 32 * 32 + lane] << lane;
  __syncthreads();
  return bits;
}
