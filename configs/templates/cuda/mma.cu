{#
A matmul on the tensor cores of sm_80 and later. Slices come through a ring of stages by cp.async,
and each warp multiplies its part of the tile with mma.sync. In bytes, all element types look alike.

// @knob rows = 128, 16, 32, 64, 256
// @knob columns = 128, 16, 32, 64, 256
// @knob depth_bytes = 64, 128, 256
// @knob warp_rows = 64, 16, 32
// @knob warp_columns = 64, 16, 32
// @knob stages = 4, 2, 3, 5, 6
// @knob band = 8, 1, 2, 4, 16

// @require architecture >= 80 and not strict and (a_type != "f32" or tf32)
// @require A.is_copyable and B.is_copyable
// @require a_bytes == 2 or (A.is_dense_along_k and B.is_dense_along_k)
// @require rows >= warp_rows and columns >= warp_columns
// @let threads = 32 * (rows // warp_rows) * (columns // warp_columns)
// @require threads <= 256 and (rows + columns) * depth_bytes <= 16 * 16 * threads
// @let depth = depth_bytes // a_bytes
// @let a_stage = rows * (depth_bytes + 16) if A.is_dense_along_k else depth * (2 * rows + 16)
// @let b_stage = columns * (depth_bytes + 16) if B.is_dense_along_k else depth * (2 * columns + 16)
// @let shared_bytes = stages * (a_stage + b_stage)
// @let blocks = batch * m.tiles(rows) * n.tiles(columns)

// @let queued = (blocks.tuned / multiprocessors) | round(0, "ceil")
// @let warp_cycles = depth_bytes / 32 * (warp_rows * warp_columns / 64 + (warp_rows + warp_columns) / 4) + 30
// @let step_cycles = [warp_cycles * [queued * threads / 128, 1] | max, queued * (rows + columns) * depth_bytes / 28, 250] | max
// @let cycles = 2500 + k.tiles(depth).tuned * step_cycles
-#}
{% from "cuda/common.cu" import find_tile, shared_address, within -%}
{% set instruction = {"f16": "m16n8k16.row.col.f32.f16.f16.f32", "bf16": "m16n8k16.row.col.f32.bf16.bf16.f32", "f32": "m16n8k8.row.col.f32.tf32.tf32.f32", "i8": "m16n8k32.row.col.s32.s8.s8.s32"}[a_type] -%}
{% set held = "+r" if c_type == "i32" else "+f" -%}
{{ find_tile(band) }}

{{ shared_address() }}

constexpr int ROWS = {{ rows }}, COLUMNS = {{ columns }}, DEPTH = {{ depth }}, THREADS = {{ threads }};
constexpr int WARP_ROWS = {{ warp_rows }}, WARP_COLUMNS = {{ warp_columns }}, STAGES = {{ stages }};
constexpr int ELEMENT_BYTES = {{ a_bytes }}, A_STAGE = {{ a_stage }}, STAGE = {{ a_stage + b_stage }};
constexpr int PIECE = 16 / ELEMENT_BYTES, PARTS = DEPTH / (2 * PIECE);  // one mma.sync takes a part
using Pair = tw::Vector<tw::{{ c_type }}, 2>;

// One operand's slice in shared memory. Lines are padded, so that eight of them use all the banks.
template <int EXTENT, bool DENSE_ALONG_K>
struct Slice {
  static constexpr int ACROSS = (DENSE_ALONG_K ? DEPTH : EXTENT) / PIECE, PITCH = 16 * (ACROSS + 1);
  static constexpr int PIECES = EXTENT * DEPTH / PIECE;

  static __device__ __forceinline__ int offset(int position, int k) {
    return DENSE_ALONG_K ? position * PITCH + k * ELEMENT_BYTES : k * PITCH + position * ELEMENT_BYTES;
  }

  // `locate` gives a piece's offset from `base`, or a negative number if it is all zeros.
  template <typename Element, typename Locate>
  static __device__ __forceinline__ void fetch(unsigned shared, const Element* base, Locate locate) {
#pragma unroll
    for (int first = 0; first < PIECES; first += THREADS) {
      const int number = first + threadIdx.x, line = number / ACROSS, start = number % ACROSS * PIECE;
      if (PIECES % THREADS != 0 && number >= PIECES) break;
      const int position = DENSE_ALONG_K ? line : start, k = DENSE_ALONG_K ? start : line;
      const long long place = locate(position, k);
      asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared + offset(position, k)),
                   "l"(base + (place < 0 ? 0 : place)), "r"(place < 0 ? 0 : 16));
    }
  }

  // Sixteen positions by one part, as four 8x8 matrices: the positions vary first.
  static __device__ __forceinline__ void read(unsigned (&to)[4], unsigned shared, int position, int part) {
    const int lane = threadIdx.x % 32;
    const int k = (2 * part + lane / 16) * PIECE + (DENSE_ALONG_K ? 0 : lane % 8);
    const unsigned address = shared + offset(position + (DENSE_ALONG_K ? lane % 16 : lane & 8), k);
    if constexpr (DENSE_ALONG_K)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address));
    else
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address));
  }
};

__device__ __forceinline__ void multiply(Pair (&sums)[2], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned.{{ instruction }} {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "{{ held }}"(sums[0].lanes[0]), "{{ held }}"(sums[0].lanes[1]), "{{ held }}"(sums[1].lanes[0]), "{{ held }}"(sums[1].lanes[1])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

{{ kernel() }} {
  using ASlice = Slice<ROWS, {{ A.is_dense_along_k | lower }}>;
  using BSlice = Slice<COLUMNS, {{ B.is_dense_along_k | lower }}>;
  const unsigned shared = shared_address(tw::dynamic_shared());
  const Tile tile = find_tile(blockIdx.x, {{ m.tiles(rows) }}, {{ n.tiles(columns) }});
  const Position top = tile.row * ROWS, left = tile.column * COLUMNS, steps = {{ k.tiles(depth) }};
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int own_row = warp / (COLUMNS / WARP_COLUMNS) * WARP_ROWS;
  const int own_column = warp % (COLUMNS / WARP_COLUMNS) * WARP_COLUMNS;

  auto fetch = [&](Position step, int stage) {
    const Position start = step * DEPTH;
    if (step < steps) {
      ASlice::fetch(shared + stage * STAGE, {{ A.base() }}, [&](int i, int k) {
        return {{ within("top + i", m, rows) }} && {{ within("start + k", k, depth) }} ? {{ A.offset("tile.batch", "top + i", "start + k") }} : -1;
      });
      BSlice::fetch(shared + stage * STAGE + A_STAGE, {{ B.base() }}, [&](int j, int k) {
        return {{ within("left + j", n, columns) }} && {{ within("start + k", k, depth) }} ? {{ B.offset("tile.batch", "left + j", "start + k") }} : -1;
      });
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  auto await_next_stage = [] {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
  };
  unsigned a[2][WARP_ROWS / 16][4], b[2][WARP_COLUMNS / 16][4];
  auto read = [&](int stage, int part) {
#pragma unroll
    for (int i = 0; i < WARP_ROWS / 16; ++i) ASlice::read(a[part % 2][i], shared + stage * STAGE, own_row + 16 * i, part);
#pragma unroll
    for (int j = 0; j < WARP_COLUMNS / 16; ++j)
      BSlice::read(b[part % 2][j], shared + stage * STAGE + A_STAGE, own_column + 16 * j, part);
  };

  Pair sums[WARP_ROWS / 16][WARP_COLUMNS / 8][2] = {};
#pragma unroll
  for (int stage = 0; stage < STAGES - 1; ++stage) fetch(stage, stage);
  await_next_stage();
  read(0, 0);
  int stage = 0;
#pragma unroll 1
  for (Position step = 0; step < steps; ++step) {
    fetch(step + STAGES - 1, (stage == 0 ? STAGES : stage) - 1);
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      if (part == PARTS - 1) {
        await_next_stage();
        stage = stage == STAGES - 1 ? 0 : stage + 1;
      }
      read(stage, (part + 1) % PARTS);
#pragma unroll
      for (int i = 0; i < WARP_ROWS / 16; ++i) {
#pragma unroll
        for (int j = 0; j < WARP_COLUMNS / 8; ++j)
          multiply(sums[i][j], a[part % 2][i], b[part % 2][j / 2][j % 2], b[part % 2][j / 2][2 + j % 2]);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < WARP_ROWS / 8; ++i) {
#pragma unroll
    for (int j = 0; j < WARP_COLUMNS / 8; ++j) {
      const Position row = top + own_row + 8 * i + lane / 4, column = left + own_column + 8 * j + lane % 4 * 2;
      if ({{ within("row", m, rows) }} && {{ within("column", n, columns) }})
        {{ C.store("tile.batch", "row", "column", "sums[i / 2][j][i % 2]", lanes=2) }};
    }
  }
}
