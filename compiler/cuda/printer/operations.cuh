// Tilewright's prelude: MLIR's operations, where they are not C's.

namespace tw {

// Integers wrap round, no division traps, and a shift may be of any length.

template <class T> TW_INLINE Unsigned<T> as_unsigned(T x) { return x; }
template <class T> TW_INLINE auto wrapping(T x) { return as_unsigned(x) + 0u; }
template <class T> constexpr unsigned width = 8 * sizeof(T);

template <class T> TW_INLINE T addi(T a, T b) { return wrapping(a) + wrapping(b); }
template <class T> TW_INLINE T subi(T a, T b) { return wrapping(a) - wrapping(b); }
template <class T> TW_INLINE T muli(T a, T b) { return wrapping(a) * wrapping(b); }
template <class T> TW_INLINE T absi(T a) { return a < 0 ? subi(T(0), a) : a; }
template <class T> TW_INLINE T minsi(T a, T b) { return a < b ? a : b; }
template <class T> TW_INLINE T maxsi(T a, T b) { return a > b ? a : b; }
template <class T> TW_INLINE T minui(T a, T b) { return wrapping(a) < wrapping(b) ? a : b; }
template <class T> TW_INLINE T maxui(T a, T b) { return wrapping(a) > wrapping(b) ? a : b; }
template <class T> TW_INLINE T shli(T a, T b) { return u64(b) < width<T> ? wrapping(a) << b : 0; }
template <class T> TW_INLINE T shrui(T a, T b) { return u64(b) < width<T> ? wrapping(a) >> b : 0; }
template <class T> TW_INLINE T shrsi(T a, T b) { return a >> minui(b, T(width<T> - 1)); }

template <class T> TW_INLINE T divui(T a, T b) { return wrapping(a) / (b ? wrapping(b) : 1); }
template <class T> TW_INLINE T remui(T a, T b) { return wrapping(a) % (b ? wrapping(b) : 1); }
template <class T> TW_INLINE T divsi(T a, T b) { return b == 0 || b == -1 ? muli(a, b) : a / b; }
template <class T> TW_INLINE T remsi(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }
template <class T> TW_INLINE T ceildivui(T a, T b) { return addi(divui(a, b), T(!!remui(a, b))); }
template <class T> TW_INLINE T floordivsi(T a, T b) {
  if (b > 0) return a < 0 ? ~divui(T(~a), b) : divui(a, b);
  return divsi(a, b) - (remsi(a, b) > 0);
}
template <class T> TW_INLINE T ceildivsi(T a, T b) {
  const T rest = remsi(a, b);
  return divsi(a, b) + (rest != 0 && (rest ^ b) >= 0);
}
template <class T> TW_INLINE T modulo(T a, T b) { return subi(a, muli(floordivsi(a, b), b)); }

template <class T> TW_INLINE T mulhisi(T a, T b) {
  if constexpr (sizeof(T) == 8) return __mul64hi(a, b);
  else return i64(a) * b >> width<T>;
}
template <class T> TW_INLINE T mulhiui(T a, T b) {
  if constexpr (sizeof(T) == 8) return __umul64hi(a, b);
  else return u64(wrapping(a)) * wrapping(b) >> width<T>;
}
template <class T> TW_INLINE T ctpop(T a) { return __popcll(wrapping(a)); }
template <class T> TW_INLINE T ctlz(T a) { return __clzll(wrapping(a)) - (64 - width<T>); }
template <class T> TW_INLINE T cttz(T a) { return a ? __ffsll(a) - 1 : width<T>; }
template <class T> TW_INLINE T ipowi(T base, T exponent) {
  if (exponent < 0 && absi(base) != 1) return 0;
  T power = 1;
  for (auto bits = wrapping(exponent); bits; bits >>= 1, base = muli(base, base))
    if (bits & 1) power = muli(power, base);
  return power;
}

// A NaN wins, and -0 is below +0.

template <class T> TW_INLINE T maximumf(T a, T b) {
  if (a == b) return bitcast<T>(bitcast<Unsigned<T>>(a) & bitcast<Unsigned<T>>(b));
  return a > b || a != a ? a : b;
}
template <class T> TW_INLINE T minimumf(T a, T b) { return -maximumf(-a, -b); }
#if __CUDA_ARCH__ >= 800
TW_INLINE f32 maximumf(f32 a, f32 b) { return ptx::max_nan(a, b); }
TW_INLINE f32 minimumf(f32 a, f32 b) { return ptx::min_nan(a, b); }
#endif

// pow(x, 0.5), which differs from the square root at -0 and at -infinity.
template <class T> TW_INLINE T root(T x) { return x == -infinity<T>() ? -x : fabs(sqrt(x)); }

// Branch-free functions, built on the GPU's approximations of 2^x and 1/x.

TW_INLINE f32 fast_exp2(f32 x) { return ptx::exp2(x); }

TW_INLINE f32 fast_exp(f32 x) {
  const f32 exponent = __fmul_rn(x, 1.44269502f);
  // What rounding the exponent lost. For an infinite x it is NaN, which fmaxf drops.
  const f32 rest = fmaf(exponent, 1.90465421e-9f, fmaf(exponent, -0.693147182f, x));
  return ptx::exp2(exponent) * fmaxf(1.0f + rest, 0.5f);
}

TW_INLINE f32 fast_tanh(f32 x) {
  const f32 fraction = ptx::reciprocal(ptx::exp2(fabsf(x) * 2.88539004f) + 1.0f);
  return copysignf(fmaf(fraction, -2.0f, 1.0f), x);
}

// The polynomial is log2(erfc(t)) / t, fitted for the least absolute error of erf.
TW_INLINE f32 fast_erf(f32 x) {
  const f32 t = fminf(fabsf(x), 4.0f);
  f32 p = fmaf(t, 0.00014204167f, -0.0036642721f);
  p = fmaf(t, p, 0.030896174f);
  p = fmaf(t, p, -0.14969942f);
  p = fmaf(t, p, -0.91816545f);
  p = fmaf(t, p, -1.627925f);
  return copysignf(1.0f - ptx::exp2(p * fabsf(x)), x);
}

// The same to 5 parts in 10,000, which is enough for a result of 8 bits.
TW_INLINE f32 coarse_erf(f32 x) {
  const f32 t = fabsf(x);
  const f32 p = fmaf(t, fmaf(t, -0.105678454f, -0.9336051f), -1.6272241f);
  return copysignf(1.0f - ptx::exp2(p * t), x);
}

// Masks

template <int N> TW_INLINE bool all(const Vector<bool, N>& mask) {
  bool holds = true;
  TW_LANES(N) holds &= mask[l];
  return holds;
}
template <int N> TW_INLINE Vector<u8, N / 8> pack_bits(const Vector<bool, N>& mask) {
  Vector<u8, N / 8> bytes = {};
  TW_LANES(N) bytes[l / 8] |= mask[l] << l % 8;
  return bytes;
}
template <int N, class T> TW_INLINE Vector<bool, N> unpack_bits(const T& packed) {
  Vector<bool, N> mask;
  TW_LANES(N) mask[l] = bitcast<Vector<u8, N / 8>>(packed)[l / 8] >> l % 8 & 1;
  return mask;
}

// Between threads

template <class T> TW_INLINE T shuffle_xor(T value, int offset) {
  Vector<u32, (sizeof(T) + 3) / 4> words = {};
  memcpy(&words, &value, sizeof(T));
  TW_LANES(int(sizeof(words) / 4)) words[l] = __shfl_xor_sync(0xffffffff, words[l], offset);
  return bitcast<T>(words);
}

TW_INLINE void fail(int* status, int number) { atomicCAS(status, 0, number); }

template <class T> TW_INLINE T atomic_add(T* to, T value) { return atomicAdd(to, value); }
TW_INLINE i64 atomic_add(i64* to, i64 value) { return atomicAdd((u64*)to, u64(value)); }
template <class T> TW_INLINE T atomic_max(T* to, T value) { return atomicMax(to, value); }
template <class T> TW_INLINE T atomic_min(T* to, T value) { return atomicMin(to, value); }

// Any other update swaps the whole word around the element, until no thread comes between.
template <class T, class Update> TW_INLINE T atomic_update(T* to, Update update) {
  using Whole = decltype(Unsigned<T>() + 0u);
  const int place = u64(to) % sizeof(Whole);
  Whole* const word = (Whole*)((char*)to - place);
  const Whole mask = Whole(Unsigned<T>(-1)) << 8 * place;
  for (Whole seen = *(volatile Whole*)word;;) {
    const T old = bitcast<T>(Unsigned<T>(seen >> 8 * place));
    const Whole wanted = (seen & ~mask) | Whole(bitcast<Unsigned<T>>(T(update(old)))) << 8 * place;
    const Whole found = atomicCAS(word, seen, wanted);
    if (found == seen) return old;
    seen = found;
  }
}

}  // namespace tw
