#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
module {
  func.func @grouped_dilated_conv(%arg0: tensor<2x15x23x29xf32>, %arg1: tensor<21x5x3x3xf32>, %arg2: tensor<21xf32>, %arg3: tensor<21xf32>, %arg4: tensor<21xf32>, %arg5: tensor<10x21x1x5xf32>, %arg6: tensor<10xf32>, %arg7: tensor<21xf32>, %arg8: tensor<21xf32>) -> tensor<2x10x12x9xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 1.000000e-05 : f64
    %cst_2 = arith.constant 3.000000e+00 : f32
    %cst_3 = arith.constant 6.000000e+00 : f32
    %padded = tensor.pad %arg0 low[0, 0, 2, 2] high[0, 0, 2, 2] {
    ^bb0(%arg9: index, %arg10: index, %arg11: index, %arg12: index):
      tensor.yield %cst : f32
    } : tensor<2x15x23x29xf32> to tensor<2x15x27x33xf32>
    %0 = tensor.empty() : tensor<2x21x12x29xf32>
    %broadcasted = linalg.broadcast ins(%arg2 : tensor<21xf32>) outs(%0 : tensor<2x21x12x29xf32>) dimensions = [0, 2, 3] 
    %expanded = tensor.expand_shape %padded [[0], [1, 2], [3], [4]] output_shape [2, 3, 5, 27, 33] : tensor<2x15x27x33xf32> into tensor<2x3x5x27x33xf32>
    %expanded_4 = tensor.expand_shape %arg1 [[0, 1], [2], [3], [4]] output_shape [3, 7, 5, 3, 3] : tensor<21x5x3x3xf32> into tensor<3x7x5x3x3xf32>
    %expanded_5 = tensor.expand_shape %broadcasted [[0], [1, 2], [3], [4]] output_shape [2, 3, 7, 12, 29] : tensor<2x21x12x29xf32> into tensor<2x3x7x12x29xf32>
    %1 = linalg.conv_2d_ngchw_gfchw {dilations = dense<2> : vector<2xi64>, strides = dense<[2, 1]> : vector<2xi64>} ins(%expanded, %expanded_4 : tensor<2x3x5x27x33xf32>, tensor<3x7x5x3x3xf32>) outs(%expanded_5 : tensor<2x3x7x12x29xf32>) -> tensor<2x3x7x12x29xf32>
    %collapsed = tensor.collapse_shape %1 [[0], [1, 2], [3], [4]] : tensor<2x3x7x12x29xf32> into tensor<2x21x12x29xf32>
    %2 = tensor.empty() : tensor<21xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg8 : tensor<21xf32>) outs(%2 : tensor<21xf32>) {
    ^bb0(%in: f32, %out: f32):
      %17 = arith.truncf %cst_1 : f64 to f32
      %18 = arith.addf %in, %17 : f32
      linalg.yield %18 : f32
    } -> tensor<21xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%3 : tensor<21xf32>) outs(%2 : tensor<21xf32>) {
    ^bb0(%in: f32, %out: f32):
      %17 = math.sqrt %in : f32
      linalg.yield %17 : f32
    } -> tensor<21xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%4 : tensor<21xf32>) outs(%2 : tensor<21xf32>) {
    ^bb0(%in: f32, %out: f32):
      %17 = arith.cmpf one, %in, %cst : f32
      cf.assert %17, "unimplemented: tensor with zero element"
      %18 = arith.divf %cst_0, %in : f32
      linalg.yield %18 : f32
    } -> tensor<21xf32>
    %expanded_6 = tensor.expand_shape %arg7 [[0, 1, 2]] output_shape [21, 1, 1] : tensor<21xf32> into tensor<21x1x1xf32>
    %expanded_7 = tensor.expand_shape %5 [[0, 1, 2]] output_shape [21, 1, 1] : tensor<21xf32> into tensor<21x1x1xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%collapsed, %expanded_6 : tensor<2x21x12x29xf32>, tensor<21x1x1xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %17 = arith.subf %in, %in_12 : f32
      linalg.yield %17 : f32
    } -> tensor<2x21x12x29xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%6, %expanded_7 : tensor<2x21x12x29xf32>, tensor<21x1x1xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %17 = arith.mulf %in, %in_12 : f32
      linalg.yield %17 : f32
    } -> tensor<2x21x12x29xf32>
    %expanded_8 = tensor.expand_shape %arg3 [[0, 1, 2]] output_shape [21, 1, 1] : tensor<21xf32> into tensor<21x1x1xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%7, %expanded_8 : tensor<2x21x12x29xf32>, tensor<21x1x1xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %17 = arith.mulf %in, %in_12 : f32
      linalg.yield %17 : f32
    } -> tensor<2x21x12x29xf32>
    %expanded_9 = tensor.expand_shape %arg4 [[0, 1, 2]] output_shape [21, 1, 1] : tensor<21xf32> into tensor<21x1x1xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%8, %expanded_9 : tensor<2x21x12x29xf32>, tensor<21x1x1xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %17 = arith.addf %in, %in_12 : f32
      linalg.yield %17 : f32
    } -> tensor<2x21x12x29xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%9 : tensor<2x21x12x29xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %out: f32):
      %17 = arith.addf %in, %cst_2 : f32
      linalg.yield %17 : f32
    } -> tensor<2x21x12x29xf32>
    %11 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%10 : tensor<2x21x12x29xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %out: f32):
      %17 = arith.cmpf ult, %in, %cst : f32
      %18 = arith.select %17, %cst, %in : f32
      linalg.yield %18 : f32
    } -> tensor<2x21x12x29xf32>
    %12 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11 : tensor<2x21x12x29xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %out: f32):
      %17 = arith.cmpf ugt, %in, %cst_3 : f32
      %18 = arith.select %17, %cst_3, %in : f32
      linalg.yield %18 : f32
    } -> tensor<2x21x12x29xf32>
    %13 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%9, %12 : tensor<2x21x12x29xf32>, tensor<2x21x12x29xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %17 = arith.mulf %in, %in_12 : f32
      linalg.yield %17 : f32
    } -> tensor<2x21x12x29xf32>
    %14 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%13 : tensor<2x21x12x29xf32>) outs(%0 : tensor<2x21x12x29xf32>) {
    ^bb0(%in: f32, %out: f32):
      %17 = arith.divf %in, %cst_3 : f32
      linalg.yield %17 : f32
    } -> tensor<2x21x12x29xf32>
    %padded_10 = tensor.pad %14 low[0, 0, 0, 1] high[0, 0, 0, 1] {
    ^bb0(%arg9: index, %arg10: index, %arg11: index, %arg12: index):
      tensor.yield %cst : f32
    } : tensor<2x21x12x29xf32> to tensor<2x21x12x31xf32>
    %15 = tensor.empty() : tensor<2x10x12x9xf32>
    %broadcasted_11 = linalg.broadcast ins(%arg6 : tensor<10xf32>) outs(%15 : tensor<2x10x12x9xf32>) dimensions = [0, 2, 3] 
    %16 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<[1, 3]> : vector<2xi64>} ins(%padded_10, %arg5 : tensor<2x21x12x31xf32>, tensor<10x21x1x5xf32>) outs(%broadcasted_11 : tensor<2x10x12x9xf32>) -> tensor<2x10x12x9xf32>
    return %16 : tensor<2x10x12x9xf32>
  }
}
