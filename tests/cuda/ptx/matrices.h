// The tensor cores: ldmatrix, mma.sync, and wgmma with both factors in shared memory.

#include "barriers.h"

namespace emu {

// The factors' types. An instruction always takes 32 bytes along k.
struct f16 {
  static constexpr int kBytes = 2;
  static float read(const char* from) { return tw::ptx::from_f16(*(unsigned short*)from); }
};
struct bf16 {
  static constexpr int kBytes = 2;
  static float read(const char* from) { return tw::ptx::from_bf16(*(unsigned short*)from); }
};
struct tf32 {
  static constexpr int kBytes = 4;
  static float read(const char* from) { return __builtin_bit_cast(float, *(unsigned*)from & ~0x1fffu); }
};
struct s8 {
  static constexpr int kBytes = 1;
  static int read(const char* from) { return *(signed char*)from; }
};

// A row of A or a column of B. `locate` gives the address of a byte along k.
template <class Type> struct Line {
  static constexpr int kDepth = 32 / Type::kBytes;
  decltype(Type::read(nullptr)) values[kDepth];

  template <class Locate> explicit Line(Locate locate) {
    for (int k = 0; k < kDepth; ++k) values[k] = Type::read(locate(k * Type::kBytes));
  }
  auto dot(const Line& other) const {
    auto sum = values[0] * other.values[0];
    for (int k = 1; k < kDepth; ++k) sum += values[k] * other.values[k];
    return sum;
  }
};

// Lane 8i + r points at row r of matrix i. A lane gets two neighbours from row lane / 4 of each.
template <int Count> void load_matrices(unsigned* const (&to)[Count], unsigned address, bool transposes) {
  const unsigned lane = threadIdx.x % kWarp;
  unsigned rows[kWarp];
  exchange(address, rows);
  for (int matrix = 0; matrix < Count; ++matrix) {
    const auto element = [&](unsigned row, unsigned column) -> unsigned {
      return ((unsigned short*)in_shared(rows[8 * matrix + (transposes ? column : row)], 16, 16))[transposes ? row : column];
    };
    *to[matrix] = element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
  }
}

// m16n8. Four lanes share a line, and a register holds 4 bytes of its first or second 16.
template <class Type, class Sum>
void mma(Sum* const (&d)[4], const unsigned (&a)[4], const unsigned (&b)[2], const Sum (&c)[4]) {
  struct Fragments { unsigned a[4], b[2]; } all[kWarp];
  exchange(Fragments{{a[0], a[1], a[2], a[3]}, {b[0], b[1]}}, all);
  const unsigned lane = threadIdx.x % kWarp;
  for (int i = 0; i < 4; ++i) {
    const Fragments *row = all + lane / 4 * 4, *column = all + (lane % 4 * 2 + i % 2) * 4;
    const Line<Type> left([&](int k) { return (char*)&row[k % 16 / 4].a[i / 2 + k / 16 * 2] + k % 4; });
    const Line<Type> right([&](int k) { return (char*)&column[k % 16 / 4].b[k / 16] + k % 4; });
    *d[i] = c[i] + left.dot(right);
  }
}

// A matrix descriptor, with the ISA's canonical layouts for the three swizzles.
struct Described {
  unsigned start, leading, stride, span;
  bool is_transposed;

  Described(unsigned long long bits, bool is_transposed)
      : start(in_block((bits & 0x3fff) * 16, own_rank())), leading((bits >> 16 & 0x3fff) * 16),
        stride((bits >> 32 & 0x3fff) * 16), span(256 >> (bits >> 62)), is_transposed(is_transposed) {
    if (span == 256 || bits & 0x3fffc000c000c000) fault("this matrix descriptor is not emulated");
  }

  template <class Type> Line<Type> line(unsigned position) const {
    constexpr unsigned size = Type::kBytes;
    return Line<Type>([&](unsigned byte) {
      const unsigned k = byte / size, across = position * size;
      const unsigned offset = is_transposed ? across / span * leading + across % span + k / 8 * stride + k % 8 * span
                                            : position / 8 * stride + position % 8 * span + byte;
      return in_shared(swizzled(start + offset, span), size, size);
    });
  }
};

// Each warp of four has 16 rows, laid out as in mma.sync for every 8 columns.
template <class Type, int Columns, class Sum>
void wgmma(Sum* const (&sums)[Columns / 2], Described a, Described b, bool adds) {
  if (fiber().products.is_empty() && !fiber().has_fenced) fault("a wgmma lacks its fence");
  fiber().has_fenced = false;
  const unsigned row = threadIdx.x / kWarp % 4 * 16 + threadIdx.x % kWarp / 4, first = threadIdx.x % 4 * 2;
  fiber().products.add([=] {
    const Line<Type> rows[] = {a.line<Type>(row), a.line<Type>(row + 8)};
    for (int j = 0; j < Columns / 4; ++j) {
      const Line<Type> column = b.line<Type>(j / 2 * 8 + first + j % 2);
      for (int half = 0; half < 2; ++half) {
        Sum& sum = *sums[j / 2 * 4 + half * 2 + j % 2];
        sum = (adds ? sum : 0) + rows[half].dot(column);
      }
    }
  });
}

}  // namespace emu
