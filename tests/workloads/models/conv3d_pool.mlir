#map = affine_map<(d0, d1, d2, d3, d4) -> ()>
#map1 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map2 = affine_map<(d0, d1, d2, d3, d4, d5, d6, d7) -> (d0, d1, d2 * 2 + d5, d3 * 2 + d6, d4 * 2 + d7)>
#map3 = affine_map<(d0, d1, d2, d3, d4, d5, d6, d7) -> (d5, d6, d7)>
#map4 = affine_map<(d0, d1, d2, d3, d4, d5, d6, d7) -> (d0, d1, d2, d3, d4)>
module {
  func.func @conv3d_pool(%arg0: tensor<2x3x7x19x14xf32>, %arg1: tensor<11x3x3x3x2xf32>, %arg2: tensor<11xf32>) -> tensor<2x11x3x5x6xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_2 = arith.constant 1.000000e-01 : f64
    %padded = tensor.pad %arg0 low[0, 0, 1, 1, 0] high[0, 0, 1, 1, 0] {
    ^bb0(%arg3: index, %arg4: index, %arg5: index, %arg6: index, %arg7: index):
      tensor.yield %cst : f32
    } : tensor<2x3x7x19x14xf32> to tensor<2x3x9x21x14xf32>
    %0 = tensor.empty() : tensor<2x11x7x10x13xf32>
    %broadcasted = linalg.broadcast ins(%arg2 : tensor<11xf32>) outs(%0 : tensor<2x11x7x10x13xf32>) dimensions = [0, 2, 3, 4] 
    %1 = linalg.conv_3d_ncdhw_fcdhw {dilations = dense<1> : vector<3xi64>, strides = dense<[1, 2, 1]> : vector<3xi64>} ins(%padded, %arg1 : tensor<2x3x9x21x14xf32>, tensor<11x3x3x3x2xf32>) outs(%broadcasted : tensor<2x11x7x10x13xf32>) -> tensor<2x11x7x10x13xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%cst_1, %1 : tensor<f32>, tensor<2x11x7x10x13xf32>) outs(%0 : tensor<2x11x7x10x13xf32>) {
    ^bb0(%in: f32, %in_3: f32, %out: f32):
      %10 = arith.cmpf ogt, %in, %in_3 : f32
      %11 = arith.select %10, %in, %in_3 : f32
      linalg.yield %11 : f32
    } -> tensor<2x11x7x10x13xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%cst_1, %1 : tensor<f32>, tensor<2x11x7x10x13xf32>) outs(%0 : tensor<2x11x7x10x13xf32>) {
    ^bb0(%in: f32, %in_3: f32, %out: f32):
      %10 = arith.cmpf olt, %in, %in_3 : f32
      %11 = arith.select %10, %in, %in_3 : f32
      linalg.yield %11 : f32
    } -> tensor<2x11x7x10x13xf32>
    %4 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%3 : tensor<2x11x7x10x13xf32>) outs(%0 : tensor<2x11x7x10x13xf32>) {
    ^bb0(%in: f32, %out: f32):
      %10 = arith.truncf %cst_2 : f64 to f32
      %11 = arith.mulf %in, %10 : f32
      linalg.yield %11 : f32
    } -> tensor<2x11x7x10x13xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%2, %4 : tensor<2x11x7x10x13xf32>, tensor<2x11x7x10x13xf32>) outs(%0 : tensor<2x11x7x10x13xf32>) {
    ^bb0(%in: f32, %in_3: f32, %out: f32):
      %10 = arith.addf %in, %in_3 : f32
      linalg.yield %10 : f32
    } -> tensor<2x11x7x10x13xf32>
    %6 = tensor.empty() : tensor<2x11x3x5x6xf32>
    %7 = linalg.fill ins(%cst_0 : f32) outs(%6 : tensor<2x11x3x5x6xf32>) -> tensor<2x11x3x5x6xf32>
    %8 = tensor.empty() : tensor<2x2x2xf32>
    %9 = linalg.generic {indexing_maps = [#map2, #map3, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel", "reduction", "reduction", "reduction"]} ins(%5, %8 : tensor<2x11x7x10x13xf32>, tensor<2x2x2xf32>) outs(%7 : tensor<2x11x3x5x6xf32>) {
    ^bb0(%in: f32, %in_3: f32, %out: f32):
      %10 = arith.maximumf %in, %out : f32
      linalg.yield %10 : f32
    } -> tensor<2x11x3x5x6xf32>
    return %9 : tensor<2x11x3x5x6xf32>
  }
}
