// Just enough of CUDA for g++ to run kernels on a CPU, one block at a time and each of its threads
// on a fiber. A thread runs until it must wait, and a warp until all its threads must, so a
// missing barrier shows as a wrong result.

#include <link.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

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
constexpr unsigned kMostSharedBytes = 227 << 10, kLaneBytes = 64;
constexpr int kPoison = 0xff;  // a NaN in every float type

struct Fiber {
  jmp_buf resume;
  bool exists, is_done;
};

struct Barrier {
  unsigned members, arrived, round;
};

static Fiber fibers[kMostThreads];
static Barrier block_barrier, warp_barriers[kMostThreads / kWarp], named_barriers[16];
static char lane_values[kMostThreads][kLaneBytes];
static __align__(1024) char dynamic_shared[kMostSharedBytes + 1024];
static jmp_buf scheduler, abandoned;
static unsigned long progress;
static const char* fault_message;
static void (*kernel)(void**);
static void** arguments;

[[noreturn]] static void fault(const char* message) {
  fault_message = message;
  _longjmp(abandoned, 1);
}

// Lets the other threads run. Whoever changes what a thread waits for must raise `progress`.
__attribute__((noinline)) static void yield() {
  if (!_setjmp(fibers[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

static void release_if_full(Barrier& barrier) {
  ++progress;
  if (barrier.arrived == barrier.members) barrier.arrived = 0, ++barrier.round;
}

static void wait(Barrier& barrier) {
  const unsigned round = barrier.round;
  ++barrier.arrived;
  release_if_full(barrier);
  while (barrier.round == round) yield();
}

static Barrier& warp_barrier() { return warp_barriers[threadIdx.x / kWarp]; }

// PTX's `bar.sync number, threads`.
inline void named_barrier(int number, unsigned threads) {
  named_barriers[number].members = threads;
  wait(named_barriers[number]);
}

// Every lane of the warp gives a value, and gets those of all 32.
template <class T> void exchange(const T& mine, T (&all)[kWarp]) {
  static_assert(sizeof(T) <= kLaneBytes);
  memcpy(lane_values[threadIdx.x], &mine, sizeof(T));
  wait(warp_barrier());
  if (warp_barrier().members != kWarp) fault("a shuffle lacks some lanes of its warp");
  const unsigned first = threadIdx.x / kWarp * kWarp;
  for (unsigned lane = 0; lane < kWarp; ++lane) memcpy(&all[lane], lane_values[first + lane], sizeof(T));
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
    fibers[threadIdx.x].is_done = true;
    --block_barrier.members, release_if_full(block_barrier);
    --warp_barrier().members, release_if_full(warp_barrier());
    yield();
  }
}

__attribute__((noinline)) static void resume(unsigned thread) {
  static char* const stacks = (char*)mmap(nullptr, size_t(kMostThreads) * kStackBytes,
      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  threadIdx.x = thread;
  if (_setjmp(scheduler)) return;
  if (fibers[thread].exists) _longjmp(fibers[thread].resume, 1);
  fibers[thread].exists = true;
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {stacks + size_t(thread) * kStackBytes, 0, kStackBytes};
  makecontext(&start, serve, 0);
  setcontext(&start);
}

static void run_warp(unsigned warp) {
  for (unsigned long before = progress - 1; before != progress;) {
    before = progress;
    for (unsigned thread = warp * kWarp; thread < (warp + 1) * kWarp && thread < blockDim.x; ++thread)
      if (!fibers[thread].is_done) resume(thread);
  }
}

static int poison_static_shared(dl_phdr_info* module, size_t, void* inside) {
  for (int header = 0; header < module->dlpi_phnum; ++header) {
    char* const start = (char*)module->dlpi_tls_data;
    const size_t bytes = module->dlpi_phdr[header].p_memsz;
    if (module->dlpi_phdr[header].p_type == PT_TLS && start <= inside && inside < start + bytes)
      return memset(start, kPoison, bytes), 1;
  }
  return 0;
}

static void run_block(unsigned shared_bytes) {
  __shared__ volatile char landmark;
  landmark = 0;
  dl_iterate_phdr(poison_static_shared, (void*)&landmark);
  memset(dynamic_shared, kPoison, shared_bytes + 1024);
  memset(named_barriers, 0, sizeof named_barriers);
  memset(warp_barriers, 0, sizeof warp_barriers);
  block_barrier = {blockDim.x, 0, 0};
  for (unsigned thread = 0; thread < blockDim.x; ++thread)
    fibers[thread].is_done = false, ++warp_barriers[thread / kWarp].members;
  const unsigned warps = (blockDim.x + kWarp - 1) / kWarp;
  while (block_barrier.members) {
    const unsigned long before = progress;
    // Odd blocks go backwards, so that a race shows whichever warp it favours.
    for (unsigned warp = 0; warp < warps; ++warp) run_warp(blockIdx.x % 2 ? warps - 1 - warp : warp);
    if (progress == before) fault("the threads of a block wait for each other for ever");
  }
  for (unsigned beyond = 0; beyond < 1024; ++beyond)
    if (dynamic_shared[shared_bytes + beyond] != char(kPoison)) fault("a write beyond shared memory");
}

// Returns null, or what went wrong.
static const char* launch(void (*function)(void**), unsigned blocks, unsigned threads,
                          unsigned shared_bytes, void** parameters) {
  if (!blocks || blocks >> 31 || !threads || threads > kMostThreads || shared_bytes > kMostSharedBytes)
    return "the launch is beyond a GPU's limits";
  kernel = function, arguments = parameters;
  gridDim = {blocks, 1, 1}, blockDim = {threads, 1, 1};
  if (_setjmp(abandoned)) {
    for (Fiber& fiber : fibers) fiber.exists = false;
    return fault_message;
  }
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block(shared_bytes);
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
      unsigned blocks, unsigned threads, unsigned shared_bytes, void** parameters) {         \
    const auto function = [](void** values) { emu::unpack(name, values); };                  \
    return emu::launch(function, blocks, threads, shared_bytes, parameters);                 \
  }

// What -fsanitize=alignment calls.
extern "C" void __ubsan_handle_type_mismatch_v1(void*, void*) { emu::fault("a misaligned access"); }

// CUDA's intrinsics. Fibers never interrupt each other, so every update is atomic.

inline void __syncthreads() { emu::wait(emu::block_barrier); }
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
