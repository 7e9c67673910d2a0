#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0) -> (d0)>
#map3 = affine_map<(d0, d1) -> (0, d1)>
#map4 = affine_map<(d0, d1) -> (d0)>
#map5 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @classifier_head(%arg0: tensor<67x45xf32>, %arg1: tensor<131x45xf32>, %arg2: tensor<131xf32>) -> (tensor<67x131xf32>, tensor<67xi64>, tensor<131xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0.000000e+00 : f64
    %c0_i64 = arith.constant 0 : i64
    %cst_1 = arith.constant 0xFF800000 : f32
    %cst_2 = arith.constant 6.600000e+01 : f64
    %cst_3 = arith.constant 1.000000e-05 : f64
    %cst_4 = arith.constant 6.700000e+01 : f32
    %cst_5 = arith.constant 6.700000e+01 : f64
    %0 = tensor.empty() : tensor<45xf32>
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<45xf32>) -> tensor<45xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["reduction", "parallel"]} ins(%arg0 : tensor<67x45xf32>) outs(%1 : tensor<45xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = arith.addf %in, %out : f32
      linalg.yield %45 : f32
    } -> tensor<45xf32>
    %3 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel"]} ins(%2 : tensor<45xf32>) outs(%0 : tensor<45xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = arith.divf %in, %cst_4 : f32
      linalg.yield %45 : f32
    } -> tensor<45xf32>
    %4 = tensor.empty() : tensor<67x45xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %3 : tensor<67x45xf32>, tensor<45xf32>) outs(%4 : tensor<67x45xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %45 = arith.subf %in, %in_6 : f32
      linalg.yield %45 : f32
    } -> tensor<67x45xf32>
    %6 = tensor.empty() : tensor<67x45xf64>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<67x45xf32>) outs(%6 : tensor<67x45xf64>) {
    ^bb0(%in: f32, %out: f64):
      %45 = arith.extf %in : f32 to f64
      linalg.yield %45 : f64
    } -> tensor<67x45xf64>
    %8 = tensor.empty() : tensor<1x45xf64>
    %9 = linalg.fill ins(%cst_0 : f64) outs(%8 : tensor<1x45xf64>) -> tensor<1x45xf64>
    %10 = linalg.generic {indexing_maps = [#map, #map3], iterator_types = ["reduction", "parallel"]} ins(%7 : tensor<67x45xf64>) outs(%9 : tensor<1x45xf64>) {
    ^bb0(%in: f64, %out: f64):
      %45 = arith.addf %in, %out : f64
      linalg.yield %45 : f64
    } -> tensor<1x45xf64>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<1x45xf64>) outs(%8 : tensor<1x45xf64>) {
    ^bb0(%in: f64, %out: f64):
      %45 = arith.divf %in, %cst_5 : f64
      linalg.yield %45 : f64
    } -> tensor<1x45xf64>
    %12 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%7, %11 : tensor<67x45xf64>, tensor<1x45xf64>) outs(%6 : tensor<67x45xf64>) {
    ^bb0(%in: f64, %in_6: f64, %out: f64):
      %45 = arith.subf %in, %in_6 : f64
      linalg.yield %45 : f64
    } -> tensor<67x45xf64>
    %13 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%12, %12 : tensor<67x45xf64>, tensor<67x45xf64>) outs(%6 : tensor<67x45xf64>) {
    ^bb0(%in: f64, %in_6: f64, %out: f64):
      %45 = arith.mulf %in, %in_6 : f64
      linalg.yield %45 : f64
    } -> tensor<67x45xf64>
    %14 = tensor.empty() : tensor<45xf64>
    %15 = linalg.fill ins(%cst_0 : f64) outs(%14 : tensor<45xf64>) -> tensor<45xf64>
    %16 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["reduction", "parallel"]} ins(%13 : tensor<67x45xf64>) outs(%15 : tensor<45xf64>) {
    ^bb0(%in: f64, %out: f64):
      %45 = arith.addf %in, %out : f64
      linalg.yield %45 : f64
    } -> tensor<45xf64>
    %17 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel"]} ins(%16 : tensor<45xf64>) outs(%14 : tensor<45xf64>) {
    ^bb0(%in: f64, %out: f64):
      %45 = arith.divf %in, %cst_2 : f64
      linalg.yield %45 : f64
    } -> tensor<45xf64>
    %18 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel"]} ins(%17 : tensor<45xf64>) outs(%0 : tensor<45xf32>) {
    ^bb0(%in: f64, %out: f32):
      %45 = arith.truncf %in : f64 to f32
      linalg.yield %45 : f32
    } -> tensor<45xf32>
    %19 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel"]} ins(%18 : tensor<45xf32>) outs(%0 : tensor<45xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = arith.truncf %cst_3 : f64 to f32
      %46 = arith.addf %in, %45 : f32
      linalg.yield %46 : f32
    } -> tensor<45xf32>
    %20 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel"]} ins(%19 : tensor<45xf32>) outs(%0 : tensor<45xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = math.sqrt %in : f32
      linalg.yield %45 : f32
    } -> tensor<45xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%5, %20 : tensor<67x45xf32>, tensor<45xf32>) outs(%4 : tensor<67x45xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %45 = arith.divf %in, %in_6 : f32
      linalg.yield %45 : f32
    } -> tensor<67x45xf32>
    %22 = tensor.empty() : tensor<45x131xf32>
    %transposed = linalg.transpose ins(%arg1 : tensor<131x45xf32>) outs(%22 : tensor<45x131xf32>) permutation = [1, 0] 
    %23 = tensor.empty() : tensor<67x131xf32>
    %24 = linalg.fill ins(%cst : f32) outs(%23 : tensor<67x131xf32>) -> tensor<67x131xf32>
    %25 = linalg.matmul ins(%21, %transposed : tensor<67x45xf32>, tensor<45x131xf32>) outs(%24 : tensor<67x131xf32>) -> tensor<67x131xf32>
    %26 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%25, %arg2 : tensor<67x131xf32>, tensor<131xf32>) outs(%23 : tensor<67x131xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %45 = arith.addf %in, %in_6 : f32
      linalg.yield %45 : f32
    } -> tensor<67x131xf32>
    %27 = tensor.empty() : tensor<67xi64>
    %28 = linalg.fill ins(%c0_i64 : i64) outs(%27 : tensor<67xi64>) -> tensor<67xi64>
    %29 = tensor.empty() : tensor<67xf32>
    %30 = linalg.fill ins(%cst_1 : f32) outs(%29 : tensor<67xf32>) -> tensor<67xf32>
    %31:2 = linalg.generic {indexing_maps = [#map, #map4, #map4], iterator_types = ["parallel", "reduction"]} ins(%26 : tensor<67x131xf32>) outs(%30, %28 : tensor<67xf32>, tensor<67xi64>) {
    ^bb0(%in: f32, %out: f32, %out_6: i64):
      %45 = linalg.index 1 : index
      %46 = arith.index_cast %45 : index to i64
      %47 = arith.maximumf %in, %out : f32
      %48 = arith.cmpf ogt, %in, %out : f32
      %49 = arith.select %48, %46, %out_6 : i64
      linalg.yield %47, %49 : f32, i64
    } -> (tensor<67xf32>, tensor<67xi64>)
    %expanded = tensor.expand_shape %31#0 [[0, 1]] output_shape [67, 1] : tensor<67xf32> into tensor<67x1xf32>
    %32 = linalg.generic {indexing_maps = [#map, #map5, #map], iterator_types = ["parallel", "parallel"]} ins(%26, %expanded : tensor<67x131xf32>, tensor<67x1xf32>) outs(%23 : tensor<67x131xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %45 = arith.subf %in, %in_6 : f32
      linalg.yield %45 : f32
    } -> tensor<67x131xf32>
    %33 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%32 : tensor<67x131xf32>) outs(%23 : tensor<67x131xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = math.exp %in : f32
      linalg.yield %45 : f32
    } -> tensor<67x131xf32>
    %34 = tensor.empty() : tensor<67x1xf32>
    %35 = linalg.fill ins(%cst : f32) outs(%34 : tensor<67x1xf32>) -> tensor<67x1xf32>
    %36 = linalg.generic {indexing_maps = [#map, #map5], iterator_types = ["parallel", "reduction"]} ins(%33 : tensor<67x131xf32>) outs(%35 : tensor<67x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = arith.addf %in, %out : f32
      linalg.yield %45 : f32
    } -> tensor<67x1xf32>
    %37 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%36 : tensor<67x1xf32>) outs(%34 : tensor<67x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %45 = math.log %in : f32
      linalg.yield %45 : f32
    } -> tensor<67x1xf32>
    %38 = linalg.generic {indexing_maps = [#map, #map5, #map], iterator_types = ["parallel", "parallel"]} ins(%32, %37 : tensor<67x131xf32>, tensor<67x1xf32>) outs(%23 : tensor<67x131xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %45 = arith.subf %in, %in_6 : f32
      linalg.yield %45 : f32
    } -> tensor<67x131xf32>
    %39:2 = linalg.generic {indexing_maps = [#map, #map4, #map4], iterator_types = ["parallel", "reduction"]} ins(%38 : tensor<67x131xf32>) outs(%30, %28 : tensor<67xf32>, tensor<67xi64>) {
    ^bb0(%in: f32, %out: f32, %out_6: i64):
      %45 = linalg.index 1 : index
      %46 = arith.index_cast %45 : index to i64
      %47 = arith.maximumf %in, %out : f32
      %48 = arith.cmpf ogt, %in, %out : f32
      %49 = arith.select %48, %46, %out_6 : i64
      linalg.yield %47, %49 : f32, i64
    } -> (tensor<67xf32>, tensor<67xi64>)
    %40 = tensor.empty() : tensor<131xi64>
    %41 = linalg.fill ins(%c0_i64 : i64) outs(%40 : tensor<131xi64>) -> tensor<131xi64>
    %42 = tensor.empty() : tensor<131xf32>
    %43 = linalg.fill ins(%cst_1 : f32) outs(%42 : tensor<131xf32>) -> tensor<131xf32>
    %44:2 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["reduction", "parallel"]} ins(%38 : tensor<67x131xf32>) outs(%43, %41 : tensor<131xf32>, tensor<131xi64>) {
    ^bb0(%in: f32, %out: f32, %out_6: i64):
      %45 = linalg.index 0 : index
      %46 = arith.index_cast %45 : index to i64
      %47 = arith.maximumf %in, %out : f32
      %48 = arith.cmpf ogt, %in, %out : f32
      %49 = arith.select %48, %46, %out_6 : i64
      linalg.yield %47, %49 : f32, i64
    } -> (tensor<131xf32>, tensor<131xi64>)
    return %38, %39#1, %44#0 : tensor<67x131xf32>, tensor<67xi64>, tensor<131xf32>
  }
}
