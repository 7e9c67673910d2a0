#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, 0)>
module {
  func.func @squeeze_excite(%arg0: tensor<3x22x17x29xf32>, %arg1: tensor<5x22x1x1xf32>, %arg2: tensor<5xf32>, %arg3: tensor<22x5x1x1xf32>, %arg4: tensor<22xf32>) -> tensor<3x22x3x5xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 9.000000e+00 : f32
    %cst_2 = arith.constant 1.350000e+02 : f32
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg5: index, %arg6: index, %arg7: index, %arg8: index):
      tensor.yield %cst : f32
    } : tensor<3x22x17x29xf32> to tensor<3x22x19x31xf32>
    %0 = tensor.empty() : tensor<3x22x9x15xf32>
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<3x22x9x15xf32>) -> tensor<3x22x9x15xf32>
    %2 = tensor.empty() : tensor<3x3xf32>
    %3 = linalg.pooling_nchw_sum {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded, %2 : tensor<3x22x19x31xf32>, tensor<3x3xf32>) outs(%1 : tensor<3x22x9x15xf32>) -> tensor<3x22x9x15xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%3 : tensor<3x22x9x15xf32>) outs(%0 : tensor<3x22x9x15xf32>) {
    ^bb0(%in: f32, %out: f32):
      %19 = arith.divf %in, %cst_1 : f32
      linalg.yield %19 : f32
    } -> tensor<3x22x9x15xf32>
    %5 = tensor.empty() : tensor<3x22x1x1xf32>
    %6 = linalg.fill ins(%cst : f32) outs(%5 : tensor<3x22x1x1xf32>) -> tensor<3x22x1x1xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%4 : tensor<3x22x9x15xf32>) outs(%6 : tensor<3x22x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %19 = arith.addf %in, %out : f32
      linalg.yield %19 : f32
    } -> tensor<3x22x1x1xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%7 : tensor<3x22x1x1xf32>) outs(%5 : tensor<3x22x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %19 = arith.divf %in, %cst_2 : f32
      linalg.yield %19 : f32
    } -> tensor<3x22x1x1xf32>
    %9 = tensor.empty() : tensor<3x5x1x1xf32>
    %broadcasted = linalg.broadcast ins(%arg2 : tensor<5xf32>) outs(%9 : tensor<3x5x1x1xf32>) dimensions = [0, 2, 3] 
    %10 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%8, %arg1 : tensor<3x22x1x1xf32>, tensor<5x22x1x1xf32>) outs(%broadcasted : tensor<3x5x1x1xf32>) -> tensor<3x5x1x1xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%10 : tensor<3x5x1x1xf32>) outs(%9 : tensor<3x5x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %19 = arith.cmpf ugt, %in, %cst : f32
      %20 = arith.select %19, %in, %cst : f32
      linalg.yield %20 : f32
    } -> tensor<3x5x1x1xf32>
    %broadcasted_3 = linalg.broadcast ins(%arg4 : tensor<22xf32>) outs(%5 : tensor<3x22x1x1xf32>) dimensions = [0, 2, 3] 
    %12 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%11, %arg3 : tensor<3x5x1x1xf32>, tensor<22x5x1x1xf32>) outs(%broadcasted_3 : tensor<3x22x1x1xf32>) -> tensor<3x22x1x1xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%12 : tensor<3x22x1x1xf32>) outs(%5 : tensor<3x22x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %19 = arith.negf %in : f32
      %20 = math.exp %19 : f32
      %21 = arith.addf %20, %cst_0 : f32
      %22 = arith.divf %cst_0, %21 : f32
      linalg.yield %22 : f32
    } -> tensor<3x22x1x1xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%4, %13 : tensor<3x22x9x15xf32>, tensor<3x22x1x1xf32>) outs(%0 : tensor<3x22x9x15xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %19 = arith.mulf %in, %in_4 : f32
      linalg.yield %19 : f32
    } -> tensor<3x22x9x15xf32>
    %15 = tensor.empty() : tensor<3x22x3x5xf32>
    %16 = linalg.fill ins(%cst : f32) outs(%15 : tensor<3x22x3x5xf32>) -> tensor<3x22x3x5xf32>
    %17 = linalg.pooling_nchw_sum {dilations = dense<1> : vector<2xi64>, strides = dense<3> : vector<2xi64>} ins(%14, %2 : tensor<3x22x9x15xf32>, tensor<3x3xf32>) outs(%16 : tensor<3x22x3x5xf32>) -> tensor<3x22x3x5xf32>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%17 : tensor<3x22x3x5xf32>) outs(%15 : tensor<3x22x3x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %19 = arith.divf %in, %cst_1 : f32
      linalg.yield %19 : f32
    } -> tensor<3x22x3x5xf32>
    return %18 : tensor<3x22x3x5xf32>
  }
}
