// Just enough of CUDA for g++ to run kernels on a CPU, one cluster at a time and each of its threads
// on a fiber. A thread runs until it must wait, and a warp or a block until all its threads must, so
// a missing barrier shows as a wrong result.

#include <link.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "ptx/deferred.h"

#define TW_EMULATED
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 900
#endif
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Nothing else is thread-local, so poisoning that segment poisons every static shared array.
#define __shared__ static thread_local
#define __builtin_assume(condition) ((condition) ? void() : emu::fault("false: " #condition))

struct dim3 { unsigned x, y, z; };
struct __align__(8) uint2 { unsigned x, y; };
struct __align__(16) uint4 { unsigned x, y, z, w; };
struct __align__(8) float2 { float x, y; };
struct __align__(16) float4 { float x, y, z, w; };
static dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emu {

constexpr unsigned kWarp = 32, kMostThreads = 1024, kStackBytes = 256 << 10;
constexpr unsigned kMostSharedBytes = 227 << 10, kLaneBytes = 64, kLargestCluster = 8;
constexpr int kPoison = 0xff;  // a NaN in every float type

struct Fiber {
  jmp_buf resume;
  bool exists, is_done, has_fenced;
  unsigned cluster_round;
  Deferred copies, products, stores;
};

struct Barrier {
  unsigned members, arrived, round, released;
};

struct Block {
  Fiber fibers[kMostThreads];
  Barrier barrier, warp_barriers[kMostThreads / kWarp], named_barriers[16];
  Deferred loads;  // on their way to this block
  int spare_registers;
  char* stacks;
  char lane_values[kMostThreads][kLaneBytes];
  char static_shared[kMostSharedBytes];  // kept here while another block runs
  __align__(1024) char dynamic_shared[kMostSharedBytes + 1024];
};

static Block cluster[kLargestCluster], *block;
static Barrier cluster_barrier;
static unsigned cluster_size, shared_bytes;
static jmp_buf scheduler, abandoned;
static unsigned long progress;
static const char* fault_message;
static void (*kernel)(void**);
static void** arguments;

[[noreturn]] static void fault(const char* message) {
  fault_message = message;
  _longjmp(abandoned, 1);
}

static Fiber& fiber() { return block->fibers[threadIdx.x]; }

// Lets the other threads run. Whoever changes what a thread waits for must raise `progress`.
__attribute__((noinline)) static void yield() {
  if (!_setjmp(fiber().resume)) _longjmp(scheduler, 1);
}

static void release_if_full(Barrier& barrier) {
  ++progress;
  if (barrier.arrived == barrier.members) barrier = {barrier.members, 0, barrier.round + 1, barrier.arrived};
}

// Returns the round that must pass.
static unsigned arrive(Barrier& barrier) {
  const unsigned round = barrier.round;
  ++barrier.arrived;
  release_if_full(barrier);
  return round;
}

static void wait(Barrier& barrier) {
  for (const unsigned round = arrive(barrier); barrier.round == round;) yield();
}

static void leave(Barrier& barrier) { --barrier.members, release_if_full(barrier); }

static Barrier& warp_barrier() { return block->warp_barriers[threadIdx.x / kWarp]; }

static void converge() {
  wait(warp_barrier());
  if (warp_barrier().released != kWarp) fault("an instruction for a whole warp lacks some lanes");
}

// Every lane of the warp gives a value, and gets those of all 32.
template <class T> void exchange(const T& mine, T (&all)[kWarp]) {
  static_assert(sizeof(T) <= kLaneBytes);
  memcpy(block->lane_values[threadIdx.x], &mine, sizeof(T));
  converge();
  const unsigned first = threadIdx.x / kWarp * kWarp;
  for (unsigned lane = 0; lane < kWarp; ++lane)
    memcpy(&all[lane], block->lane_values[first + lane], sizeof(T));
  wait(warp_barrier());
}

template <class T> T from_lane(unsigned mask, T mine, unsigned lane) {
  if (mask != ~0u) fault("only shuffles of whole warps are emulated");
  T all[kWarp];
  exchange(mine, all);
  return lane < kWarp ? all[lane] : mine;
}

// A fiber lives on from block to block, because only its start needs a system call.
static void serve() {
  for (;;) {
    kernel(arguments);
    if (!fiber().stores.is_empty()) fault("a thread ended before its bulk stores had read their data");
    fiber().is_done = true;
    leave(warp_barrier()), leave(block->barrier), leave(cluster_barrier);
    yield();
  }
}

__attribute__((noinline)) static void resume(unsigned thread) {
  threadIdx.x = thread;
  if (_setjmp(scheduler)) return;
  if (fiber().exists) _longjmp(fiber().resume, 1);
  fiber().exists = true;
  if (!block->stacks)
    block->stacks = (char*)mmap(nullptr, size_t(kMostThreads) * kStackBytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {block->stacks + size_t(thread) * kStackBytes, 0, kStackBytes};
  makecontext(&start, serve, 0);
  setcontext(&start);
}

static void run_warp(unsigned warp) {
  for (unsigned long before = progress - 1; before != progress;) {
    before = progress;
    for (unsigned thread = warp * kWarp; thread < (warp + 1) * kWarp && thread < blockDim.x; ++thread)
      if (!block->fibers[thread].is_done) resume(thread);
  }
}

static struct { char* start; size_t bytes; } static_shared;

static int find_static_shared(dl_phdr_info* module, size_t, void* inside) {
  for (int header = 0; header < module->dlpi_phnum; ++header) {
    char* const start = (char*)module->dlpi_tls_data;
    const size_t bytes = module->dlpi_phdr[header].p_memsz;
    if (module->dlpi_phdr[header].p_type == PT_TLS && start <= inside && inside < start + bytes)
      return static_shared = {start, bytes}, 1;
  }
  return 0;
}

static void start_block(Block& fresh) {
  memset(fresh.dynamic_shared, kPoison, shared_bytes + 1024);
  memset(fresh.named_barriers, 0, sizeof fresh.named_barriers);
  memset(fresh.warp_barriers, 0, sizeof fresh.warp_barriers);
  fresh.barrier = {blockDim.x, 0, 0}, fresh.spare_registers = 0, fresh.loads.clear();
  for (unsigned thread = 0; thread < blockDim.x; ++thread) {
    Fiber& each = fresh.fibers[thread];
    each.is_done = each.has_fenced = false;
    each.copies.clear(), each.products.clear(), each.stores.clear();
    ++fresh.warp_barriers[thread / kWarp].members;
  }
}

// Runs until the block has ended, or waits for another.
static void run_block() {
  const unsigned warps = (blockDim.x + kWarp - 1) / kWarp;
  for (unsigned long before = progress - 1; before != progress && block->barrier.members;) {
    before = progress;
    // Odd blocks go backwards, so that a race shows whichever warp it favours.
    for (unsigned warp = 0; warp < warps; ++warp) run_warp(blockIdx.x % 2 ? warps - 1 - warp : warp);
  }
  if (block->barrier.members) return;
  if (!block->loads.is_empty()) fault("a block ended while data was on its way to it");
  for (unsigned beyond = shared_bytes; beyond < shared_bytes + 1024; ++beyond)
    if (block->dynamic_shared[beyond] != char(kPoison)) fault("a write beyond shared memory");
}

static void run_cluster(unsigned first) {
  const auto [statics, bytes] = static_shared;
  if (cluster_size > 1 && bytes > kMostSharedBytes) fault("too much static shared memory");
  for (unsigned rank = 0; rank < cluster_size; ++rank) start_block(cluster[rank]);
  cluster_barrier = {cluster_size * blockDim.x, 0, 0};
  for (bool has_begun = false; cluster_barrier.members; has_begun = true) {
    const unsigned long before = progress;
    for (unsigned rank = 0; rank < cluster_size; ++rank) {
      block = &cluster[rank], blockIdx.x = first + rank;
      has_begun ? memcpy(statics, block->static_shared, bytes) : memset(statics, kPoison, bytes);
      run_block();
      if (cluster_size > 1) memcpy(block->static_shared, statics, bytes);
    }
    const bool is_stuck = cluster_size == 1 ? cluster_barrier.members : progress == before;
    if (is_stuck) fault("threads wait for each other for ever");
  }
}

// Returns null, or what went wrong.
static const char* launch(void (*function)(void**), unsigned blocks, unsigned threads,
                          unsigned dynamic_bytes, void** parameters, unsigned together = 1) {
  if (!blocks || blocks >> 31 || !threads || threads > kMostThreads || dynamic_bytes > kMostSharedBytes ||
      together > kLargestCluster || blocks % together)
    return "the launch is beyond a GPU's limits";
  kernel = function, arguments = parameters, shared_bytes = dynamic_bytes, cluster_size = together;
  gridDim = {blocks, 1, 1}, blockDim = {threads, 1, 1};
  __shared__ volatile char landmark;
  landmark = 0;
  dl_iterate_phdr(find_static_shared, (void*)&landmark);
  if (_setjmp(abandoned)) {
    for (unsigned rank = 0; rank < cluster_size; ++rank)
      for (Fiber& each : cluster[rank].fibers) each.exists = false;
    return fault_message;
  }
  for (unsigned first = 0; first < blocks; first += together) run_cluster(first);
  return nullptr;
}

template <class T> struct Unaligned {  // a caller's copy of a tensor map need not be aligned
  static T read(void* from) { T value; memcpy((void*)&value, from, sizeof(T)); return value; }
};

template <class... Parameters> struct Call {
  Call(void (*function)(Parameters...), Parameters... values) { function(values...); }
};

template <class... Parameters> void unpack(void (*function)(Parameters...), void** next) {
  Call<Parameters...>{function, Unaligned<Parameters>::read(*next++)...};  // braces keep the order
}

}  // namespace emu

#define EMU_ENTRY(name)                                                                      \
  extern "C" __attribute__((visibility("default"))) const char* emulate_##name(              \
      unsigned blocks, unsigned threads, unsigned shared, void** parameters, unsigned cluster) { \
    const auto function = [](void** values) { emu::unpack(name, values); };                  \
    return emu::launch(function, blocks, threads, shared, parameters, cluster);              \
  }

// What -fsanitize=alignment calls.
extern "C" void __ubsan_handle_type_mismatch_v1(void*, void*) { emu::fault("a misaligned access"); }

// CUDA's intrinsics. Fibers never interrupt each other, so every update is atomic.

inline void __syncthreads() { emu::wait(emu::block->barrier); }
inline void __syncwarp(unsigned = ~0u) { emu::wait(emu::warp_barrier()); }
inline void __threadfence() {}
inline void __trap() { emu::fault("the kernel trapped"); }
template <class T> T __ldg(const T* from) { return *from; }
template <class T> T __shfl_sync(unsigned mask, T x, int lane) { return emu::from_lane(mask, x, lane % 32); }
template <class T> T __shfl_xor_sync(unsigned mask, T x, int offset) {
  return emu::from_lane(mask, x, threadIdx.x % 32 ^ offset);
}
template <class T> T __shfl_down_sync(unsigned mask, T x, int offset) {
  return emu::from_lane(mask, x, threadIdx.x % 32 + offset);
}

template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
template <class T> T atomicExch(T* to, T value) { const T old = *to; *to = value; return old; }
template <class T> T atomicAdd(T* to, T value) { return atomicExch(to, T(*to + value)); }
template <class T> T atomicMax(T* to, T value) { return atomicExch(to, max(*to, value)); }
template <class T> T atomicMin(T* to, T value) { return atomicExch(to, min(*to, value)); }
template <class T> T atomicCAS(T* to, T seen, T value) { return atomicExch(to, *to == seen ? value : *to); }

inline float __uint_as_float(unsigned x) { float y; return memcpy(&y, &x, 4), y; }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

#define EMU_TO_INTEGER(name, T, low, high)                                                 \
  inline T __double2##name##_rz(double x) { return x != x ? 0 : x <= low ? low : x >= high ? high : (T)x; } \
  inline T __float2##name##_rz(float x) { return __double2##name##_rz(x); }
EMU_TO_INTEGER(int, int, (-__INT_MAX__ - 1), __INT_MAX__)
EMU_TO_INTEGER(uint, unsigned, 0u, ~0u)
EMU_TO_INTEGER(ll, long long, (-__LONG_LONG_MAX__ - 1), __LONG_LONG_MAX__)
EMU_TO_INTEGER(ull, unsigned long long, 0ull, ~0ull)

// <math.h> alone would take longer to compile than a kernel.
#define EMU_LIBM1(name) extern "C" double name(double) noexcept; extern "C" float name##f(float) noexcept;
#define EMU_LIBM2(name) \
  extern "C" double name(double, double) noexcept; extern "C" float name##f(float, float) noexcept;
EMU_LIBM1(acos) EMU_LIBM1(acosh) EMU_LIBM1(asin) EMU_LIBM1(asinh) EMU_LIBM1(atan) EMU_LIBM1(atanh)
EMU_LIBM1(cbrt) EMU_LIBM1(ceil) EMU_LIBM1(cos) EMU_LIBM1(cosh) EMU_LIBM1(erf) EMU_LIBM1(erfc)
EMU_LIBM1(exp) EMU_LIBM1(exp2) EMU_LIBM1(expm1) EMU_LIBM1(fabs) EMU_LIBM1(floor) EMU_LIBM1(log)
EMU_LIBM1(log10) EMU_LIBM1(log1p) EMU_LIBM1(log2) EMU_LIBM1(rint) EMU_LIBM1(round) EMU_LIBM1(sin)
EMU_LIBM1(sinh) EMU_LIBM1(sqrt) EMU_LIBM1(tan) EMU_LIBM1(tanh) EMU_LIBM1(trunc)
EMU_LIBM2(atan2) EMU_LIBM2(copysign) EMU_LIBM2(fmax) EMU_LIBM2(fmin) EMU_LIBM2(fmod) EMU_LIBM2(pow)
extern "C" double fma(double, double, double) noexcept;
extern "C" float fmaf(float, float, float) noexcept;
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline float __fmul_rn(float a, float b) { return a * b; }

// The prelude's PTX.
namespace tw::ptx {
inline float flushed(float x) { return fabsf(x) < __FLT_MIN__ ? copysignf(0, x) : x; }
inline float exp2(float x) { return flushed(exp2f(x)); }
inline float reciprocal(float x) { return flushed(1 / flushed(x)); }

inline float from_f16(unsigned short x) {
  const int exponent = x >> 10 & 31, fraction = x & 1023;
  const float special = fraction ? __builtin_nanf("") : __builtin_inff();
  const float finite = __builtin_ldexpf(exponent ? fraction + 1024 : fraction, max(exponent, 1) - 25);
  return copysignf(exponent == 31 ? special : finite, x >> 15 ? -1 : 1);
}

// To a 16-bit float with so many bits of fraction.
inline unsigned short narrowed(float x, int fraction_bits) {
  if (x != x) return 0x7fff;
  const int lowest = 2 - (1 << (14 - fraction_bits)), infinity = 0x7fff >> fraction_bits << fraction_bits;
  const double magnitude = min(double(fabsf(x)), 0x1p128);
  const int exponent = x == 0 ? lowest : max(__builtin_ilogb(magnitude), lowest);
  const int units = rint(__builtin_ldexp(magnitude, fraction_bits - exponent));
  return min(((exponent - lowest) << fraction_bits) + units, infinity) | !!__builtin_signbit(x) << 15;
}
inline unsigned short to_f16(float x) { return narrowed(x, 10); }
inline float from_bf16(unsigned short x) { return __builtin_bit_cast(float, unsigned(x) << 16); }

inline unsigned fma_x2(float widen(unsigned short), int fraction_bits, unsigned a, unsigned b, unsigned c) {
  const auto half = [&](int shift) {
    const float sum = fmaf(widen(a >> shift), widen(b >> shift), widen(c >> shift));
    return unsigned(narrowed(sum, fraction_bits)) << shift;
  };
  return half(0) | half(16);
}
inline unsigned fma_f16x2(unsigned a, unsigned b, unsigned c) { return fma_x2(from_f16, 10, a, b, c); }

#if __CUDA_ARCH__ >= 800
inline unsigned fma_bf16x2(unsigned a, unsigned b, unsigned c) { return fma_x2(from_bf16, 7, a, b, c); }
inline unsigned short to_bf16(float x) { return narrowed(x, 7); }
inline unsigned to_f16x2(float low, float high) { return to_f16(low) | unsigned(to_f16(high)) << 16; }
inline unsigned to_bf16x2(float low, float high) { return to_bf16(low) | unsigned(to_bf16(high)) << 16; }
inline float max_nan(float a, float b) {
  return a != a || b != b ? a + b : a == b ? (__builtin_signbit(a) ? b : a) : max(a, b);
}
inline float min_nan(float a, float b) { return -max_nan(-a, -b); }
#endif
}  // namespace tw::ptx
