{#
Copies the factor A to C, whose rows are dense along k and end in zeros.

// @let threads = 256
// @let shared_bytes = 64 * 65 * a_bytes
// @let blocks = batch * m.tiles(64) * n.tiles(64)
// @let cycles = 4000 + blocks.tuned * 64 * 64 * 6 / multiprocessors / 8
-#}
{{ kernel() }} {
  using Element = tw::{{ a_type }};
  auto& square = *reinterpret_cast<Element(*)[64][65]>(tw::dynamic_shared());
  const Position across = {{ n.tiles(64) }}, down = {{ m.tiles(64) }}, number = blockIdx.x;
  const Position batch = number / across / down, top = number / across % down * 64, left = number % across * 64;
  Element held[16];
#pragma unroll
  for (int step = 0; step < 16; ++step) {
    const int line = 4 * step + threadIdx.x / 64, place = threadIdx.x % 64;
    const int i = {{ "line" if A.is_dense_along_k else "place" }}, k = {{ "place" if A.is_dense_along_k else "line" }};
    held[step] = top + i < {{ m }} && left + k < {{ k }} ? {{ A.load("batch", "top + i", "left + k") }} : Element{};
  }
#pragma unroll
  for (int step = 0; step < 16; ++step) {
    const int line = 4 * step + threadIdx.x / 64, place = threadIdx.x % 64;
    square{{ "[line][place]" if A.is_dense_along_k else "[place][line]" }} = held[step];
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < 4; ++step) {
    const int i = 16 * step + threadIdx.x / 16, k = threadIdx.x % 16 * 4;
    tw::Vector<Element, 4> run;
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) run.lanes[lane] = square[i][k + lane];
    if (top + i < {{ m }} && left + k < {{ n }}) {{ C.store("batch", "top + i", "left + k", "run", lanes=4) }};
  }
}
