#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (j)>
func.func @forms(%a: tensor<2x3xf32>, %t: tensor<3x2xf32>, %c: tensor<2x2xf32>, %b: tensor<2x3xi8>, %w: tensor<2x2xi32>, %r: tensor<3xf32>, %m: memref<2x3xf32>, %x: f32) {
  %0 = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %a : tensor<2x3xf32>, tensor<2x3xf32>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = linalg.matmul indexing_maps = [#mk, #nk, #mn] {cast = #linalg.type_fn<cast_unsigned>} ins(%b, %b : tensor<2x3xi8>, tensor<2x3xi8>) outs(%w : tensor<2x2xi32>) -> tensor<2x2xi32>
  %2 = linalg.contract indexing_maps = [#mk, #nk, #mn] ins(%a, %b : tensor<2x3xf32>, tensor<2x3xi8>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = linalg.transpose ins(%a : tensor<2x3xf32>) outs(%t : tensor<3x2xf32>) permutation = [1, 0]
  %4 = linalg.broadcast ins(%r : tensor<3xf32>) outs(%a : tensor<2x3xf32>) dimensions = [0]
  %5 = linalg.reduce { arith.subf } ins(%a : tensor<2x3xf32>) outs(%r : tensor<3xf32>) dimensions = [0]
  %6:2 = linalg.reduce ins(%a, %a : tensor<2x3xf32>, tensor<2x3xf32>) outs(%r, %r : tensor<3xf32>, tensor<3xf32>) dimensions = [0]
    (%p: f32, %q: f32, %u: f32, %v: f32) {
      %sum = arith.addf %p, %u : f32
      %top = arith.maximumf %q, %v : f32
      linalg.yield %sum, %top : f32, f32
    }
  %7 = linalg.map { arith.subf {fastmath = #arith.fastmath<fast>} } ins(%a, %4 : tensor<2x3xf32>, tensor<2x3xf32>) outs(%a : tensor<2x3xf32>)
  %8 = linalg.map outs(%r : tensor<3xf32>) (%unused: f32) {
    linalg.yield %x : f32
  }
  %9 = linalg.softmax dimension(1) ins(%a : tensor<2x3xf32>) outs(%a : tensor<2x3xf32>) -> tensor<2x3xf32>
  %10 = linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins(%a : tensor<2x3xf32>) outs(%a : tensor<2x3xf32>) -> tensor<2x3xf32>
  %11 = linalg.elementwise kind=#linalg.elementwise_kind<sub> indexing_maps = [#same, #row, #same] ins(%a, %r : tensor<2x3xf32>, tensor<3xf32>) outs(%a : tensor<2x3xf32>) -> tensor<2x3xf32>
  %12 = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%b : tensor<2x3xi8>) outs(%a : tensor<2x3xf32>) -> tensor<2x3xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<2x3xf32>)
  linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]} outs(%m : memref<2x3xf32>) attrs = {some.unit} {
  ^bb0(%out: f32):
    %i = linalg.index 1 : index
    linalg.yield %x : f32
  }
  return
}
