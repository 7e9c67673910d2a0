#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0) -> (d0)>
#map3 = affine_map<(d0, d1) -> (0, d1)>
#map4 = affine_map<(d0, d1) -> (d0, 0)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map7 = affine_map<(d0, d1, d2, d3) -> ()>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map9 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @causal_attention(%arg0: tensor<3x37x70xf32>, %arg1: tensor<210x70xf32>, %arg2: tensor<210xf32>, %arg3: tensor<70x70xf32>, %arg4: tensor<70xf32>) -> tensor<3x37x70xf32> {
    %c0_i64 = arith.constant 0 : i64
    %c1_i64 = arith.constant 1 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_2 = arith.constant dense<true> : tensor<37x37xi1>
    %cst_3 = arith.constant 0.2672612419124244 : f64
    %collapsed = tensor.collapse_shape %arg0 [[0, 1], [2]] : tensor<3x37x70xf32> into tensor<111x70xf32>
    %0 = tensor.empty() : tensor<70x210xf32>
    %transposed = linalg.transpose ins(%arg1 : tensor<210x70xf32>) outs(%0 : tensor<70x210xf32>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<111x210xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<111x210xf32>) -> tensor<111x210xf32>
    %3 = linalg.matmul ins(%collapsed, %transposed : tensor<111x70xf32>, tensor<70x210xf32>) outs(%2 : tensor<111x210xf32>) -> tensor<111x210xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %arg2 : tensor<111x210xf32>, tensor<210xf32>) outs(%1 : tensor<111x210xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %40 = arith.addf %in, %in_22 : f32
      linalg.yield %40 : f32
    } -> tensor<111x210xf32>
    %expanded = tensor.expand_shape %4 [[0, 1], [2, 3, 4]] output_shape [3, 37, 3, 5, 14] : tensor<111x210xf32> into tensor<3x37x3x5x14xf32>
    %5 = tensor.empty() : tensor<3x3x5x37x14xf32>
    %transposed_4 = linalg.transpose ins(%expanded : tensor<3x37x3x5x14xf32>) outs(%5 : tensor<3x3x5x37x14xf32>) permutation = [2, 0, 3, 1, 4] 
    %extracted_slice = tensor.extract_slice %transposed_4[0, 0, 0, 0, 0] [1, 3, 5, 37, 14] [1, 1, 1, 1, 1] : tensor<3x3x5x37x14xf32> to tensor<1x3x5x37x14xf32>
    %extracted_slice_5 = tensor.extract_slice %transposed_4[1, 0, 0, 0, 0] [1, 3, 5, 37, 14] [1, 1, 1, 1, 1] : tensor<3x3x5x37x14xf32> to tensor<1x3x5x37x14xf32>
    %extracted_slice_6 = tensor.extract_slice %transposed_4[2, 0, 0, 0, 0] [1, 3, 5, 37, 14] [1, 1, 1, 1, 1] : tensor<3x3x5x37x14xf32> to tensor<1x3x5x37x14xf32>
    %collapsed_7 = tensor.collapse_shape %extracted_slice_5 [[0, 1], [2], [3], [4]] : tensor<1x3x5x37x14xf32> into tensor<3x5x37x14xf32>
    %6 = tensor.empty() : tensor<37xi64>
    %7 = linalg.generic {indexing_maps = [#map2], iterator_types = ["parallel"]} outs(%6 : tensor<37xi64>) {
    ^bb0(%out: i64):
      %40 = linalg.index 0 : index
      %41 = arith.index_cast %40 : index to i64
      linalg.yield %41 : i64
    } -> tensor<37xi64>
    %expanded_8 = tensor.expand_shape %7 [[0, 1]] output_shape [1, 37] : tensor<37xi64> into tensor<1x37xi64>
    %expanded_9 = tensor.expand_shape %7 [[0, 1]] output_shape [37, 1] : tensor<37xi64> into tensor<37x1xi64>
    %8 = tensor.empty() : tensor<37x37xi64>
    %9 = linalg.generic {indexing_maps = [#map3, #map4, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded_8, %expanded_9 : tensor<1x37xi64>, tensor<37x1xi64>) outs(%8 : tensor<37x37xi64>) {
    ^bb0(%in: i64, %in_22: i64, %out: i64):
      %40 = arith.subi %in, %in_22 : i64
      linalg.yield %40 : i64
    } -> tensor<37x37xi64>
    %10 = tensor.empty() : tensor<37x37xi1>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<37x37xi64>) outs(%10 : tensor<37x37xi1>) {
    ^bb0(%in: i64, %out: i1):
      %40 = arith.cmpi sge, %in, %c1_i64 : i64
      linalg.yield %40 : i1
    } -> tensor<37x37xi1>
    %12 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%11, %cst_2 : tensor<37x37xi1>, tensor<37x37xi1>) outs(%10 : tensor<37x37xi1>) {
    ^bb0(%in: i1, %in_22: i1, %out: i1):
      %40 = arith.andi %in, %in_22 : i1
      linalg.yield %40 : i1
    } -> tensor<37x37xi1>
    %13 = tensor.empty() : tensor<3x5x14x37xf32>
    %transposed_10 = linalg.transpose ins(%collapsed_7 : tensor<3x5x37x14xf32>) outs(%13 : tensor<3x5x14x37xf32>) permutation = [0, 1, 3, 2] 
    %collapsed_11 = tensor.collapse_shape %extracted_slice [[0, 1, 2], [3], [4]] : tensor<1x3x5x37x14xf32> into tensor<15x37x14xf32>
    %collapsed_12 = tensor.collapse_shape %transposed_10 [[0, 1], [2], [3]] : tensor<3x5x14x37xf32> into tensor<15x14x37xf32>
    %14 = tensor.empty() : tensor<15x37x37xf32>
    %15 = linalg.fill ins(%cst : f32) outs(%14 : tensor<15x37x37xf32>) -> tensor<15x37x37xf32>
    %16 = linalg.batch_matmul ins(%collapsed_11, %collapsed_12 : tensor<15x37x14xf32>, tensor<15x14x37xf32>) outs(%15 : tensor<15x37x37xf32>) -> tensor<15x37x37xf32>
    %expanded_13 = tensor.expand_shape %16 [[0, 1], [2], [3]] output_shape [3, 5, 37, 37] : tensor<15x37x37xf32> into tensor<3x5x37x37xf32>
    %17 = tensor.empty() : tensor<3x5x37x37xf32>
    %18 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_13 : tensor<3x5x37x37xf32>) outs(%17 : tensor<3x5x37x37xf32>) {
    ^bb0(%in: f32, %out: f32):
      %40 = arith.truncf %cst_3 : f64 to f32
      %41 = arith.mulf %in, %40 : f32
      linalg.yield %41 : f32
    } -> tensor<3x5x37x37xf32>
    %19 = linalg.generic {indexing_maps = [#map6, #map7, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%12, %cst_1, %18 : tensor<37x37xi1>, tensor<f32>, tensor<3x5x37x37xf32>) outs(%17 : tensor<3x5x37x37xf32>) {
    ^bb0(%in: i1, %in_22: f32, %in_23: f32, %out: f32):
      %40 = arith.select %in, %in_22, %in_23 : f32
      linalg.yield %40 : f32
    } -> tensor<3x5x37x37xf32>
    %20 = tensor.empty() : tensor<3x5x37xi64>
    %21 = linalg.fill ins(%c0_i64 : i64) outs(%20 : tensor<3x5x37xi64>) -> tensor<3x5x37xi64>
    %22 = tensor.empty() : tensor<3x5x37xf32>
    %23 = linalg.fill ins(%cst_0 : f32) outs(%22 : tensor<3x5x37xf32>) -> tensor<3x5x37xf32>
    %24:2 = linalg.generic {indexing_maps = [#map5, #map8, #map8], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%19 : tensor<3x5x37x37xf32>) outs(%23, %21 : tensor<3x5x37xf32>, tensor<3x5x37xi64>) {
    ^bb0(%in: f32, %out: f32, %out_22: i64):
      %40 = linalg.index 3 : index
      %41 = arith.index_cast %40 : index to i64
      %42 = arith.maximumf %in, %out : f32
      %43 = arith.cmpf ogt, %in, %out : f32
      %44 = arith.select %43, %41, %out_22 : i64
      linalg.yield %42, %44 : f32, i64
    } -> (tensor<3x5x37xf32>, tensor<3x5x37xi64>)
    %expanded_14 = tensor.expand_shape %24#0 [[0], [1], [2, 3]] output_shape [3, 5, 37, 1] : tensor<3x5x37xf32> into tensor<3x5x37x1xf32>
    %25 = linalg.generic {indexing_maps = [#map5, #map9, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%19, %expanded_14 : tensor<3x5x37x37xf32>, tensor<3x5x37x1xf32>) outs(%17 : tensor<3x5x37x37xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %40 = arith.subf %in, %in_22 : f32
      linalg.yield %40 : f32
    } -> tensor<3x5x37x37xf32>
    %26 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%25 : tensor<3x5x37x37xf32>) outs(%17 : tensor<3x5x37x37xf32>) {
    ^bb0(%in: f32, %out: f32):
      %40 = math.exp %in : f32
      linalg.yield %40 : f32
    } -> tensor<3x5x37x37xf32>
    %27 = tensor.empty() : tensor<3x5x37x1xf32>
    %28 = linalg.fill ins(%cst : f32) outs(%27 : tensor<3x5x37x1xf32>) -> tensor<3x5x37x1xf32>
    %29 = linalg.generic {indexing_maps = [#map5, #map9], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%26 : tensor<3x5x37x37xf32>) outs(%28 : tensor<3x5x37x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %40 = arith.addf %in, %out : f32
      linalg.yield %40 : f32
    } -> tensor<3x5x37x1xf32>
    %30 = linalg.generic {indexing_maps = [#map5, #map9, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26, %29 : tensor<3x5x37x37xf32>, tensor<3x5x37x1xf32>) outs(%17 : tensor<3x5x37x37xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %40 = arith.divf %in, %in_22 : f32
      linalg.yield %40 : f32
    } -> tensor<3x5x37x37xf32>
    %collapsed_15 = tensor.collapse_shape %30 [[0, 1], [2], [3]] : tensor<3x5x37x37xf32> into tensor<15x37x37xf32>
    %collapsed_16 = tensor.collapse_shape %extracted_slice_6 [[0, 1, 2], [3], [4]] : tensor<1x3x5x37x14xf32> into tensor<15x37x14xf32>
    %31 = tensor.empty() : tensor<15x37x14xf32>
    %32 = linalg.fill ins(%cst : f32) outs(%31 : tensor<15x37x14xf32>) -> tensor<15x37x14xf32>
    %33 = linalg.batch_matmul ins(%collapsed_15, %collapsed_16 : tensor<15x37x37xf32>, tensor<15x37x14xf32>) outs(%32 : tensor<15x37x14xf32>) -> tensor<15x37x14xf32>
    %expanded_17 = tensor.expand_shape %33 [[0, 1], [2], [3]] output_shape [3, 5, 37, 14] : tensor<15x37x14xf32> into tensor<3x5x37x14xf32>
    %34 = tensor.empty() : tensor<3x37x5x14xf32>
    %transposed_18 = linalg.transpose ins(%expanded_17 : tensor<3x5x37x14xf32>) outs(%34 : tensor<3x37x5x14xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_19 = tensor.collapse_shape %transposed_18 [[0, 1], [2, 3]] : tensor<3x37x5x14xf32> into tensor<111x70xf32>
    %35 = tensor.empty() : tensor<70x70xf32>
    %transposed_20 = linalg.transpose ins(%arg3 : tensor<70x70xf32>) outs(%35 : tensor<70x70xf32>) permutation = [1, 0] 
    %36 = tensor.empty() : tensor<111x70xf32>
    %37 = linalg.fill ins(%cst : f32) outs(%36 : tensor<111x70xf32>) -> tensor<111x70xf32>
    %38 = linalg.matmul ins(%collapsed_19, %transposed_20 : tensor<111x70xf32>, tensor<70x70xf32>) outs(%37 : tensor<111x70xf32>) -> tensor<111x70xf32>
    %39 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%38, %arg4 : tensor<111x70xf32>, tensor<70xf32>) outs(%36 : tensor<111x70xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %40 = arith.addf %in, %in_22 : f32
      linalg.yield %40 : f32
    } -> tensor<111x70xf32>
    %expanded_21 = tensor.expand_shape %39 [[0, 1], [2]] output_shape [3, 37, 70] : tensor<111x70xf32> into tensor<3x37x70xf32>
    return %expanded_21 : tensor<3x37x70xf32>
  }
}
