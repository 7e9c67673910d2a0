{#
Adds up the `parts` of a split sum, which are the batches of A, in order, and finishes the results.

// @let threads = 128
// @let blocks = (batch * m * n.tiles(4)).tiles(threads)
// @let cycles = 4000 + blocks.tuned * (parts + 1) * 16 * threads / multiprocessors / 24
-#}
{{ kernel() }} {
  const long long number = blockIdx.x * {{ threads }}ll + threadIdx.x, across = {{ n.tiles(4) }};
  if (number >= across * {{ m }} * {{ batch }}) return;
  const Position batch = number / across / {{ m }}, row = number / across % {{ m }}, column = number % across * 4;
  tw::Vector<tw::{{ c_type }}, 4> sums = {};
#pragma unroll
  for (int part = 0; part < {{ parts }}; ++part) {
    const auto terms = {{ A.load("part * " ~ batch ~ " + batch", "row", "column", lanes=4) }};
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) sums.lanes[lane] += {{ "unsigned" if c_type == "i32" }}(terms.lanes[lane]);
  }
  {{ C.store("batch", "row", "column", "sums", lanes=4) }};
}
