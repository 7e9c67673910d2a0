// Tilewright's prelude: types, the PTX that C cannot express, and memory.

#define TW_INLINE __device__ __forceinline__
#define TW_LANES(count) _Pragma("unroll") for (int l = 0; l < (count); ++l)

namespace tw {

using i1 = bool;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using index = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

// Aligned to the largest power of two, up to 16, that divides its size.
template <class T, int N>
struct alignas((sizeof(T) * N | 16) & (0 - (sizeof(T) * N | 16))) Vector {
  T lanes[N];
  TW_INLINE T& operator[](int lane) { return lanes[lane]; }
  TW_INLINE const T& operator[](int lane) const { return lanes[lane]; }
};

// What one instruction moves.
template <int Bytes> struct Word { using Type = Vector<u32, Bytes / 4>; };
template <> struct Word<1> { using Type = u8; };
template <> struct Word<2> { using Type = u16; };
template <> struct Word<4> { using Type = u32; };

template <class T> struct Bits { using Type = typename Word<sizeof(T)>::Type; };
template <> struct Bits<i64> { using Type = u64; };
template <> struct Bits<f64> { using Type = u64; };
template <class T> using Unsigned = typename Bits<T>::Type;

template <class To, class From> TW_INLINE To bitcast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T> TW_INLINE T infinity() { return bitcast<f32>(0x7f800000); }
template <class T> TW_INLINE T nan() { return bitcast<f32>(0x7fc00000); }

#ifndef TW_EMULATED
namespace ptx {
TW_INLINE f32 exp2(f32 x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
TW_INLINE f32 reciprocal(f32 x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
TW_INLINE f32 from_f16(u16 x) { f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
TW_INLINE u16 to_f16(f32 x) { u16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
TW_INLINE u32 fma_f16x2(u32 a, u32 b, u32 c) {
  asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}
#if __CUDA_ARCH__ >= 800
TW_INLINE u32 fma_bf16x2(u32 a, u32 b, u32 c) {
  asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}
TW_INLINE f32 max_nan(f32 a, f32 b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
TW_INLINE f32 min_nan(f32 a, f32 b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
TW_INLINE u16 to_bf16(f32 x) { u16 y; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
TW_INLINE u32 to_f16x2(f32 low, f32 high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
TW_INLINE u32 to_bf16x2(f32 low, f32 high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
#endif
}  // namespace ptx
#endif

#if __CUDA_ARCH__ < 800  // sm_75 lacks these instructions
namespace ptx {
TW_INLINE u16 to_bf16(f32 x) {
  const u32 bits = bitcast<u32>(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
TW_INLINE u32 to_f16x2(f32 low, f32 high) { return to_f16(low) | u32(to_f16(high)) << 16; }
TW_INLINE u32 to_bf16x2(f32 low, f32 high) { return to_bf16(low) | u32(to_bf16(high)) << 16; }
TW_INLINE u32 fma_bf16x2(u32 a, u32 b, u32 c) {
  const auto high = [](u32 pair) { return bitcast<f32>(pair & 0xffff0000); };
  return to_bf16x2(fmaf(high(a << 16), high(b << 16), high(c << 16)), fmaf(high(a), high(b), high(c)));
}
}  // namespace ptx
#endif

// 16-bit floats: every conversion rounds once, to nearest even.

TW_INLINE f32 widen(f16 x) { return ptx::from_f16(x.bits); }
TW_INLINE f32 widen(bf16 x) { return bitcast<f32>(u32(x.bits) << 16); }
template <int N> TW_INLINE f32 widen(const Vector<bf16, N>& x, int lane) {
  const u32 pair = bitcast<Vector<u32, N / 2>>(x)[lane / 2];
  return bitcast<f32>(lane % 2 ? pair & 0xffff0000 : pair << 16);
}
template <class T> TW_INLINE T negate(T x) { return {u16(x.bits ^ 0x8000)}; }

template <class T> TW_INLINE T narrow(f32 x);
template <> TW_INLINE f16 narrow(f32 x) { return {ptx::to_f16(x)}; }
template <> TW_INLINE bf16 narrow(f32 x) { return {ptx::to_bf16(x)}; }

template <class T> TW_INLINE u32 narrow_pair(f32 low, f32 high);
template <> TW_INLINE u32 narrow_pair<f16>(f32 low, f32 high) { return ptx::to_f16x2(low, high); }
template <> TW_INLINE u32 narrow_pair<bf16>(f32 low, f32 high) { return ptx::to_bf16x2(low, high); }

template <class T, int N> TW_INLINE Vector<T, N> narrow(const Vector<f32, N>& x) {
  static_assert(N % 2 == 0, "lanes are converted in pairs");
  Vector<u32, N / 2> pairs;
  TW_LANES(N / 2) pairs[l] = narrow_pair<T>(x[2 * l], x[2 * l + 1]);
  return bitcast<Vector<T, N>>(pairs);
}

// An inexact f32 is made odd on the way, so that it never lands on a tie.
template <class T> TW_INLINE T narrow(f64 x) {
  const f32 nearest = f32(x);
  const u32 truncated = bitcast<u32>(nearest) - (fabs(f64(nearest)) > fabs(x));
  return narrow<T>(bitcast<f32>(truncated | (nearest != x)));
}

// Arithmetic on two lanes at a time. Each is one fused multiply-add, so it rounds only once.

template <class T> struct Pairs;
template <> struct Pairs<f16> {
  static constexpr u32 ones = 0x3c003c00;
  static TW_INLINE u32 fma(u32 a, u32 b, u32 c) { return ptx::fma_f16x2(a, b, c); }
};
template <> struct Pairs<bf16> {
  static constexpr u32 ones = 0x3f803f80;
  static TW_INLINE u32 fma(u32 a, u32 b, u32 c) { return ptx::fma_bf16x2(a, b, c); }
};

#define TW_ON_PAIRS(name, ...)                                                             \
  template <class T, int N> TW_INLINE Vector<T, N> name(Vector<T, N> x, Vector<T, N> y) { \
    auto a = bitcast<Vector<u32, N / 2>>(x), b = bitcast<Vector<u32, N / 2>>(y);           \
    TW_LANES(N / 2) a[l] = Pairs<T>::fma(__VA_ARGS__);                                     \
    return bitcast<Vector<T, N>>(a);                                                       \
  }
TW_ON_PAIRS(addf, a[l], Pairs<T>::ones, b[l])
TW_ON_PAIRS(subf, b[l], Pairs<T>::ones | 0x80008000, a[l])
TW_ON_PAIRS(mulf, a[l], b[l], 0x80008000)  // adding -0 changes nothing, not even a zero's sign

// Neighbouring elements, from an address that is a multiple of `Alignment`.

template <int Bytes, int Alignment> TW_INLINE void read(char* to, const char* from) {
  if constexpr (Bytes >= Alignment) {
    const auto word = *(const typename Word<Alignment>::Type*)from;
    memcpy(to, &word, Alignment);
    read<Bytes - Alignment, Alignment>(to + Alignment, from + Alignment);
  } else if constexpr (Bytes > 0) {
    read<Bytes, Alignment / 2>(to, from);
  }
}

template <class T> TW_INLINE void write_word(char* to, T word) { *(T*)to = word; }
#ifndef TW_EMULATED
// NVRTC breaks up a plain store where two branches store to the same address.
TW_INLINE void write_word(char* to, Word<16>::Type word) {
  if (!__isGlobal(to)) return write_word<Word<16>::Type>(to, word);
  asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)),
               "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]) : "memory");
}
#endif

template <int Bytes, int Alignment> TW_INLINE void write(char* to, const char* from) {
  if constexpr (Bytes >= Alignment) {
    typename Word<Alignment>::Type word;
    memcpy(&word, from, Alignment);
    write_word(to, word);
    write<Bytes - Alignment, Alignment>(to + Alignment, from + Alignment);
  } else if constexpr (Bytes > 0) {
    write<Bytes, Alignment / 2>(to, from);
  }
}

template <int N, int Alignment, class T> TW_INLINE Vector<T, N> load(const T* from) {
  Vector<T, N> value;
  read<sizeof(value), Alignment>((char*)&value, (const char*)from);
  return value;
}

template <int Alignment, class T, int N> TW_INLINE void store(T* to, const Vector<T, N>& value) {
  write<sizeof(value), Alignment>((char*)to, (const char*)&value);
}

TW_INLINE u8* dynamic_shared() {
  extern __shared__ __align__(16) u8 bytes[];
  return bytes;
}

// Memory whose size is known only at run time comes from the device's heap.

TW_INLINE void* allocate(index bytes) { return malloc(bytes ? bytes : 1); }

struct Stack {
  struct alignas(16) Header { Header* below; };
  Header* top = nullptr;

  TW_INLINE void* take(index bytes) {
    Header* const header = (Header*)malloc(sizeof(Header) + bytes);
    if (!header) return nullptr;
    header->below = top;
    top = header;
    return header + 1;
  }
  TW_INLINE ~Stack() {
    while (Header* const header = top) {
      top = header->below;
      free(header);
    }
  }
};

}  // namespace tw
