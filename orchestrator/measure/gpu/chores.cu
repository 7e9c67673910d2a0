// What the bench itself runs on the GPU. Each function loops over its data from any grid.

typedef long long int64;

#define EACH(i, count)                                                  \
  for (int64 i = (int64)blockIdx.x * blockDim.x + threadIdx.x; i < (count); \
       i += (int64)gridDim.x * blockDim.x)

// Reads zeros. Writing would leave dirty lines in L2, and the timed kernel would pay for them.
extern "C" __global__ void read_all(int *status, const uint4 *zeros, int64 count) {
  EACH(i, count) {
    uint4 word = zeros[i];
    if (word.x | word.y | word.z | word.w) *status = 1;
  }
}

extern "C" __global__ void copy_all(int *status, uint4 *to, const uint4 *from, int64 count) {
  EACH(i, count) to[i] = from[i];
}

extern "C" __global__ void compare_bytes(int *status, const uint4 *a, const uint4 *b, int64 bytes) {
  EACH(i, bytes / 16) {
    uint4 x = a[i], y = b[i];
    if ((x.x ^ y.x) | (x.y ^ y.y) | (x.z ^ y.z) | (x.w ^ y.w)) *status = 1;
  }
  EACH(i, bytes % 16) {
    if (((const char *)a)[bytes - 1 - i] != ((const char *)b)[bytes - 1 - i]) *status = 1;
  }
}

struct f16 { unsigned short bits; };
struct bf16 { unsigned short bits; };

__device__ float widen(float x) { return x; }
__device__ double widen(double x) { return x; }
__device__ float widen(bf16 x) { return __uint_as_float((unsigned)x.bits << 16); }

__device__ float widen(f16 x) {
  unsigned sign = (x.bits & 0x8000u) << 16, rest = (x.bits & 0x7fffu) << 13;
  if ((x.bits & 0x7c00) == 0x7c00) return __uint_as_float(sign | 0x7f800000u | rest);
  return __uint_as_float(sign | rest) * __uint_as_float((127u + 112u) << 23);
}

// The rule of Expectation.mismatch. `allowed` is null where every element must be equal.
template <class Actual, class Wanted>
__device__ void compare(int *status, const Actual *actual, const Wanted *wanted,
                        const Wanted *allowed, int64 count) {
  EACH(i, count) {
    Wanted a = widen(actual[i]), w = wanted[i], limit = allowed ? allowed[i] : 0;
    bool is_near = a - w <= limit && w - a <= limit;
    if (!(is_near || a == w || (a != a && w != w))) *status = 1;
  }
}

extern "C" __global__ void compare_f16(int *status, f16 *x, float *y, float *allowed, int64 n) {
  compare(status, x, y, allowed, n);
}

extern "C" __global__ void compare_bf16(int *status, bf16 *x, float *y, float *allowed, int64 n) {
  compare(status, x, y, allowed, n);
}

extern "C" __global__ void compare_f32(int *status, float *x, float *y, float *allowed, int64 n) {
  compare(status, x, y, allowed, n);
}

extern "C" __global__ void compare_f64(int *status, double *x, double *y, double *allowed, int64 n) {
  compare(status, x, y, allowed, n);
}
