#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
module {
  func.func @conv1d_glu(%arg0: tensor<3x13x101xf32>, %arg1: tensor<38x13x5xf32>, %arg2: tensor<38xf32>, %arg3: tensor<19x1x7xf32>, %arg4: tensor<19xf32>) -> tensor<3x19x51xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %padded = tensor.pad %arg0 low[0, 0, 2] high[0, 0, 2] {
    ^bb0(%arg5: index, %arg6: index, %arg7: index):
      tensor.yield %cst : f32
    } : tensor<3x13x101xf32> to tensor<3x13x105xf32>
    %0 = tensor.empty() : tensor<3x38x51xf32>
    %broadcasted = linalg.broadcast ins(%arg2 : tensor<38xf32>) outs(%0 : tensor<3x38x51xf32>) dimensions = [0, 2] 
    %1 = linalg.conv_1d_ncw_fcw {dilations = dense<1> : vector<1xi64>, strides = dense<2> : vector<1xi64>} ins(%padded, %arg1 : tensor<3x13x105xf32>, tensor<38x13x5xf32>) outs(%broadcasted : tensor<3x38x51xf32>) -> tensor<3x38x51xf32>
    %extracted_slice = tensor.extract_slice %1[0, 0, 0] [3, 19, 51] [1, 1, 1] : tensor<3x38x51xf32> to tensor<3x19x51xf32>
    %extracted_slice_1 = tensor.extract_slice %1[0, 19, 0] [3, 19, 51] [1, 1, 1] : tensor<3x38x51xf32> to tensor<3x19x51xf32>
    %2 = tensor.empty() : tensor<3x19x51xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%extracted_slice_1 : tensor<3x19x51xf32>) outs(%2 : tensor<3x19x51xf32>) {
    ^bb0(%in: f32, %out: f32):
      %9 = arith.negf %in : f32
      %10 = math.exp %9 : f32
      %11 = arith.addf %10, %cst_0 : f32
      %12 = arith.divf %cst_0, %11 : f32
      linalg.yield %12 : f32
    } -> tensor<3x19x51xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%extracted_slice, %3 : tensor<3x19x51xf32>, tensor<3x19x51xf32>) outs(%2 : tensor<3x19x51xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %9 = arith.mulf %in, %in_6 : f32
      linalg.yield %9 : f32
    } -> tensor<3x19x51xf32>
    %expanded = tensor.expand_shape %4 [[0], [1], [2, 3]] output_shape [3, 19, 51, 1] : tensor<3x19x51xf32> into tensor<3x19x51x1xf32>
    %expanded_2 = tensor.expand_shape %arg3 [[0], [1], [2, 3]] output_shape [19, 1, 7, 1] : tensor<19x1x7xf32> into tensor<19x1x7x1xf32>
    %padded_3 = tensor.pad %expanded low[0, 0, 9, 0] high[0, 0, 9, 0] {
    ^bb0(%arg5: index, %arg6: index, %arg7: index, %arg8: index):
      tensor.yield %cst : f32
    } : tensor<3x19x51x1xf32> to tensor<3x19x69x1xf32>
    %5 = tensor.empty() : tensor<3x19x51x1xf32>
    %broadcasted_4 = linalg.broadcast ins(%arg4 : tensor<19xf32>) outs(%5 : tensor<3x19x51x1xf32>) dimensions = [0, 2, 3] 
    %collapsed = tensor.collapse_shape %expanded_2 [[0, 1], [2], [3]] : tensor<19x1x7x1xf32> into tensor<19x7x1xf32>
    %6 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<[3, 1]> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_3, %collapsed : tensor<3x19x69x1xf32>, tensor<19x7x1xf32>) outs(%broadcasted_4 : tensor<3x19x51x1xf32>) -> tensor<3x19x51x1xf32>
    %collapsed_5 = tensor.collapse_shape %6 [[0], [1], [2, 3]] : tensor<3x19x51x1xf32> into tensor<3x19x51xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%collapsed_5 : tensor<3x19x51xf32>) outs(%2 : tensor<3x19x51xf32>) {
    ^bb0(%in: f32, %out: f32):
      %9 = arith.negf %in : f32
      %10 = math.exp %9 : f32
      %11 = arith.addf %10, %cst_0 : f32
      %12 = arith.divf %cst_0, %11 : f32
      linalg.yield %12 : f32
    } -> tensor<3x19x51xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%collapsed_5, %7 : tensor<3x19x51xf32>, tensor<3x19x51xf32>) outs(%2 : tensor<3x19x51xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %9 = arith.mulf %in, %in_6 : f32
      linalg.yield %9 : f32
    } -> tensor<3x19x51xf32>
    return %8 : tensor<3x19x51xf32>
  }
}
