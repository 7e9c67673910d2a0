#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @matmul_bf16_4096x3072x768(%arg0: tensor<4096x768xbf16>, %arg1: tensor<3072x768xbf16>) -> tensor<4096x3072xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<768x3072xbf16>
    %transposed = linalg.transpose ins(%arg1 : tensor<3072x768xbf16>) outs(%0 : tensor<768x3072xbf16>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<4096x3072xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<4096x3072xf32>) -> tensor<4096x3072xf32>
    %3 = linalg.matmul ins(%arg0, %transposed : tensor<4096x768xbf16>, tensor<768x3072xbf16>) outs(%2 : tensor<4096x3072xf32>) -> tensor<4096x3072xf32>
    %4 = tensor.empty() : tensor<4096x3072xbf16>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%3 : tensor<4096x3072xf32>) outs(%4 : tensor<4096x3072xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %6 = arith.truncf %in : f32 to bf16
      linalg.yield %6 : bf16
    } -> tensor<4096x3072xbf16>
    return %5 : tensor<4096x3072xbf16>
  }
}
