#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
module {
  func.func @rotary_concat(%arg0: tensor<2x3x5x18xf32>, %arg1: tensor<5x18xf32>, %arg2: tensor<2x3x12x18xf32>) -> (tensor<2x3x16x18xf32>, tensor<2x2x6x9xf32>) {
    %extracted_slice = tensor.extract_slice %arg0[0, 0, 0, 9] [2, 3, 5, 9] [1, 1, 1, 1] : tensor<2x3x5x18xf32> to tensor<2x3x5x9xf32>
    %0 = tensor.empty() : tensor<2x3x5x9xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice : tensor<2x3x5x9xf32>) outs(%0 : tensor<2x3x5x9xf32>) {
    ^bb0(%in: f32, %out: f32):
      %9 = arith.negf %in : f32
      linalg.yield %9 : f32
    } -> tensor<2x3x5x9xf32>
    %extracted_slice_0 = tensor.extract_slice %arg0[0, 0, 0, 0] [2, 3, 5, 9] [1, 1, 1, 1] : tensor<2x3x5x18xf32> to tensor<2x3x5x9xf32>
    %concat = tensor.concat dim(3) %1, %extracted_slice_0 : (tensor<2x3x5x9xf32>, tensor<2x3x5x9xf32>) -> tensor<2x3x5x18xf32>
    %extracted_slice_1 = tensor.extract_slice %arg2[0, 0, 1, 0] [2, 3, 11, 18] [1, 1, 1, 1] : tensor<2x3x12x18xf32> to tensor<2x3x11x18xf32>
    %2 = tensor.empty() : tensor<5x18xf32>
    %3 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<5x18xf32>) outs(%2 : tensor<5x18xf32>) {
    ^bb0(%in: f32, %out: f32):
      %9 = math.cos %in : f32
      linalg.yield %9 : f32
    } -> tensor<5x18xf32>
    %4 = tensor.empty() : tensor<2x3x5x18xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg0, %3 : tensor<2x3x5x18xf32>, tensor<5x18xf32>) outs(%4 : tensor<2x3x5x18xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %9 = arith.mulf %in, %in_6 : f32
      linalg.yield %9 : f32
    } -> tensor<2x3x5x18xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<5x18xf32>) outs(%2 : tensor<5x18xf32>) {
    ^bb0(%in: f32, %out: f32):
      %9 = math.sin %in : f32
      linalg.yield %9 : f32
    } -> tensor<5x18xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat, %6 : tensor<2x3x5x18xf32>, tensor<5x18xf32>) outs(%4 : tensor<2x3x5x18xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %9 = arith.mulf %in, %in_6 : f32
      linalg.yield %9 : f32
    } -> tensor<2x3x5x18xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%5, %7 : tensor<2x3x5x18xf32>, tensor<2x3x5x18xf32>) outs(%4 : tensor<2x3x5x18xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %9 = arith.addf %in, %in_6 : f32
      linalg.yield %9 : f32
    } -> tensor<2x3x5x18xf32>
    %concat_2 = tensor.concat dim(2) %extracted_slice_1, %8 : (tensor<2x3x11x18xf32>, tensor<2x3x5x18xf32>) -> tensor<2x3x16x18xf32>
    %extracted_slice_3 = tensor.extract_slice %concat_2[0, 1, 0, 0] [2, 2, 16, 18] [1, 1, 1, 1] : tensor<2x3x16x18xf32> to tensor<2x2x16x18xf32>
    %extracted_slice_4 = tensor.extract_slice %extracted_slice_3[0, 0, 0, 0] [2, 2, 6, 18] [1, 1, 3, 1] : tensor<2x2x16x18xf32> to tensor<2x2x6x18xf32>
    %extracted_slice_5 = tensor.extract_slice %extracted_slice_4[0, 0, 0, 1] [2, 2, 6, 9] [1, 1, 1, 2] : tensor<2x2x6x18xf32> to tensor<2x2x6x9xf32>
    return %concat_2, %extracted_slice_5 : tensor<2x3x16x18xf32>, tensor<2x2x6x9xf32>
  }
}
