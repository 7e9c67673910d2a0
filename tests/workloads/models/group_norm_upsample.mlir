#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, 0)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, d3)>
#map3 = affine_map<(d0, d1, d2, d3) -> (0, d1, d2, d3)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @group_norm_upsample(%arg0: tensor<2x18x11x13xf32>, %arg1: tensor<18xf32>, %arg2: tensor<18xf32>, %arg3: tensor<7x18x3x3xf32>, %arg4: tensor<7xf32>) -> tensor<2x7x22x26xf32> {
    %c1_i64 = arith.constant 1 : i64
    %c2_i64 = arith.constant 2 : i64
    %c3_i64 = arith.constant 3 : i64
    %c6_i64 = arith.constant 6 : i64
    %cst = arith.constant 0.000000e+00 : f64
    %cst_0 = arith.constant 0.000000e+00 : f32
    %c0_i64 = arith.constant 0 : i64
    %cst_1 = arith.constant 1.000000e+00 : f32
    %cst_2 = arith.constant 1.000000e-05 : f64
    %cst_3 = arith.constant 8.580000e+02 : f64
    %cst_4 = arith.constant 8.580000e+02 : f32
    %cst_5 = arith.constant 2.000000e+00 : f32
    %cst_6 = arith.constant 1.000000e+01 : f32
    %cst_7 = arith.constant 1.200000e+01 : f32
    %cst_8 = arith.constant dense_resource<torch_tensor_2_18_torch.int64> : tensor<2x18xi64>
    %cst_9 = arith.constant dense_resource<torch_tensor_2_18_torch.int64_1> : tensor<2x18xi64>
    %cst_10 = arith.constant dense_resource<torch_tensor_2_18_torch.int64_2> : tensor<2x18xi64>
    %cst_11 = arith.constant dense_resource<torch_tensor_2_18_torch.int64_3> : tensor<2x18xi64>
    %cst_12 = arith.constant dense_resource<torch_tensor_2_18_torch.int64_4> : tensor<2x18xi64>
    %cst_13 = arith.constant dense_resource<torch_tensor_2_18_torch.int64_5> : tensor<2x18xi64>
    %cst_14 = arith.constant dense_resource<torch_tensor_2_18_torch.int64_6> : tensor<2x18xi64>
    %cst_15 = arith.constant dense_resource<torch_tensor_2_18_torch.int64_7> : tensor<2x18xi64>
    %collapsed = tensor.collapse_shape %arg0 [[0], [1], [2, 3]] : tensor<2x18x11x13xf32> into tensor<2x18x143xf32>
    %expanded = tensor.expand_shape %collapsed [[0], [1, 2], [3]] output_shape [2, 3, 6, 143] : tensor<2x18x143xf32> into tensor<2x3x6x143xf32>
    %0 = tensor.empty() : tensor<2x3x6x143xf64>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x3x6x143xf32>) outs(%0 : tensor<2x3x6x143xf64>) {
    ^bb0(%in: f32, %out: f64):
      %34 = arith.extf %in : f32 to f64
      linalg.yield %34 : f64
    } -> tensor<2x3x6x143xf64>
    %2 = tensor.empty() : tensor<2x3x1x1xf64>
    %3 = linalg.fill ins(%cst : f64) outs(%2 : tensor<2x3x1x1xf64>) -> tensor<2x3x1x1xf64>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%1 : tensor<2x3x6x143xf64>) outs(%3 : tensor<2x3x1x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %34 = arith.addf %in, %out : f64
      linalg.yield %34 : f64
    } -> tensor<2x3x1x1xf64>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%4 : tensor<2x3x1x1xf64>) outs(%2 : tensor<2x3x1x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %34 = arith.divf %in, %cst_3 : f64
      linalg.yield %34 : f64
    } -> tensor<2x3x1x1xf64>
    %6 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%1, %5 : tensor<2x3x6x143xf64>, tensor<2x3x1x1xf64>) outs(%0 : tensor<2x3x6x143xf64>) {
    ^bb0(%in: f64, %in_20: f64, %out: f64):
      %34 = arith.subf %in, %in_20 : f64
      linalg.yield %34 : f64
    } -> tensor<2x3x6x143xf64>
    %7 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%6, %6 : tensor<2x3x6x143xf64>, tensor<2x3x6x143xf64>) outs(%0 : tensor<2x3x6x143xf64>) {
    ^bb0(%in: f64, %in_20: f64, %out: f64):
      %34 = arith.mulf %in, %in_20 : f64
      linalg.yield %34 : f64
    } -> tensor<2x3x6x143xf64>
    %8 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%7 : tensor<2x3x6x143xf64>) outs(%3 : tensor<2x3x1x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %34 = arith.addf %in, %out : f64
      linalg.yield %34 : f64
    } -> tensor<2x3x1x1xf64>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%8 : tensor<2x3x1x1xf64>) outs(%2 : tensor<2x3x1x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %34 = arith.divf %in, %cst_3 : f64
      linalg.yield %34 : f64
    } -> tensor<2x3x1x1xf64>
    %10 = tensor.empty() : tensor<2x3x1x1xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%9 : tensor<2x3x1x1xf64>) outs(%10 : tensor<2x3x1x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %34 = arith.truncf %in : f64 to f32
      linalg.yield %34 : f32
    } -> tensor<2x3x1x1xf32>
    %12 = linalg.fill ins(%cst_0 : f32) outs(%10 : tensor<2x3x1x1xf32>) -> tensor<2x3x1x1xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%expanded : tensor<2x3x6x143xf32>) outs(%12 : tensor<2x3x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %34 = arith.addf %in, %out : f32
      linalg.yield %34 : f32
    } -> tensor<2x3x1x1xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%13 : tensor<2x3x1x1xf32>) outs(%10 : tensor<2x3x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %34 = arith.divf %in, %cst_4 : f32
      linalg.yield %34 : f32
    } -> tensor<2x3x1x1xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11 : tensor<2x3x1x1xf32>) outs(%10 : tensor<2x3x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %34 = arith.truncf %cst_2 : f64 to f32
      %35 = arith.addf %in, %34 : f32
      linalg.yield %35 : f32
    } -> tensor<2x3x1x1xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%15 : tensor<2x3x1x1xf32>) outs(%10 : tensor<2x3x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %34 = math.rsqrt %in : f32
      linalg.yield %34 : f32
    } -> tensor<2x3x1x1xf32>
    %expanded_16 = tensor.expand_shape %arg1 [[0, 1, 2, 3]] output_shape [1, 3, 6, 1] : tensor<18xf32> into tensor<1x3x6x1xf32>
    %17 = tensor.empty() : tensor<2x3x6x1xf32>
    %18 = linalg.generic {indexing_maps = [#map2, #map3, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%16, %expanded_16 : tensor<2x3x1x1xf32>, tensor<1x3x6x1xf32>) outs(%17 : tensor<2x3x6x1xf32>) {
    ^bb0(%in: f32, %in_20: f32, %out: f32):
      %34 = arith.mulf %in, %in_20 : f32
      linalg.yield %34 : f32
    } -> tensor<2x3x6x1xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%14 : tensor<2x3x1x1xf32>) outs(%10 : tensor<2x3x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %34 = arith.negf %in : f32
      linalg.yield %34 : f32
    } -> tensor<2x3x1x1xf32>
    %20 = linalg.generic {indexing_maps = [#map2, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%19, %18 : tensor<2x3x1x1xf32>, tensor<2x3x6x1xf32>) outs(%17 : tensor<2x3x6x1xf32>) {
    ^bb0(%in: f32, %in_20: f32, %out: f32):
      %34 = arith.mulf %in, %in_20 : f32
      linalg.yield %34 : f32
    } -> tensor<2x3x6x1xf32>
    %expanded_17 = tensor.expand_shape %arg2 [[0, 1, 2, 3]] output_shape [1, 3, 6, 1] : tensor<18xf32> into tensor<1x3x6x1xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%20, %expanded_17 : tensor<2x3x6x1xf32>, tensor<1x3x6x1xf32>) outs(%17 : tensor<2x3x6x1xf32>) {
    ^bb0(%in: f32, %in_20: f32, %out: f32):
      %34 = arith.addf %in, %in_20 : f32
      linalg.yield %34 : f32
    } -> tensor<2x3x6x1xf32>
    %22 = tensor.empty() : tensor<2x18xf32>
    %23 = linalg.generic {indexing_maps = [#map4, #map4, #map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%cst_8, %cst_9, %cst_10, %cst_11 : tensor<2x18xi64>, tensor<2x18xi64>, tensor<2x18xi64>, tensor<2x18xi64>) outs(%22 : tensor<2x18xf32>) {
    ^bb0(%in: i64, %in_20: i64, %in_21: i64, %in_22: i64, %out: f32):
      %34 = arith.cmpi slt, %in, %c0_i64 : i64
      %35 = arith.addi %in, %c2_i64 : i64
      %36 = arith.select %34, %35, %in : i64
      %37 = arith.index_cast %36 : i64 to index
      %38 = arith.cmpi slt, %in_20, %c0_i64 : i64
      %39 = arith.addi %in_20, %c3_i64 : i64
      %40 = arith.select %38, %39, %in_20 : i64
      %41 = arith.index_cast %40 : i64 to index
      %42 = arith.cmpi slt, %in_21, %c0_i64 : i64
      %43 = arith.addi %in_21, %c6_i64 : i64
      %44 = arith.select %42, %43, %in_21 : i64
      %45 = arith.index_cast %44 : i64 to index
      %46 = arith.cmpi slt, %in_22, %c0_i64 : i64
      %47 = arith.addi %in_22, %c1_i64 : i64
      %48 = arith.select %46, %47, %in_22 : i64
      %49 = arith.index_cast %48 : i64 to index
      %extracted = tensor.extract %18[%37, %41, %45, %49] : tensor<2x3x6x1xf32>
      linalg.yield %extracted : f32
    } -> tensor<2x18xf32>
    %24 = linalg.generic {indexing_maps = [#map4, #map4, #map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%cst_12, %cst_13, %cst_14, %cst_15 : tensor<2x18xi64>, tensor<2x18xi64>, tensor<2x18xi64>, tensor<2x18xi64>) outs(%22 : tensor<2x18xf32>) {
    ^bb0(%in: i64, %in_20: i64, %in_21: i64, %in_22: i64, %out: f32):
      %34 = arith.cmpi slt, %in, %c0_i64 : i64
      %35 = arith.addi %in, %c2_i64 : i64
      %36 = arith.select %34, %35, %in : i64
      %37 = arith.index_cast %36 : i64 to index
      %38 = arith.cmpi slt, %in_20, %c0_i64 : i64
      %39 = arith.addi %in_20, %c3_i64 : i64
      %40 = arith.select %38, %39, %in_20 : i64
      %41 = arith.index_cast %40 : i64 to index
      %42 = arith.cmpi slt, %in_21, %c0_i64 : i64
      %43 = arith.addi %in_21, %c6_i64 : i64
      %44 = arith.select %42, %43, %in_21 : i64
      %45 = arith.index_cast %44 : i64 to index
      %46 = arith.cmpi slt, %in_22, %c0_i64 : i64
      %47 = arith.addi %in_22, %c1_i64 : i64
      %48 = arith.select %46, %47, %in_22 : i64
      %49 = arith.index_cast %48 : i64 to index
      %extracted = tensor.extract %21[%37, %41, %45, %49] : tensor<2x3x6x1xf32>
      linalg.yield %extracted : f32
    } -> tensor<2x18xf32>
    %expanded_18 = tensor.expand_shape %23 [[0], [1, 2, 3]] output_shape [2, 18, 1, 1] : tensor<2x18xf32> into tensor<2x18x1x1xf32>
    %expanded_19 = tensor.expand_shape %24 [[0], [1, 2, 3]] output_shape [2, 18, 1, 1] : tensor<2x18xf32> into tensor<2x18x1x1xf32>
    %25 = tensor.empty() : tensor<2x18x11x13xf32>
    %26 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg0, %expanded_18 : tensor<2x18x11x13xf32>, tensor<2x18x1x1xf32>) outs(%25 : tensor<2x18x11x13xf32>) {
    ^bb0(%in: f32, %in_20: f32, %out: f32):
      %34 = arith.mulf %in, %in_20 : f32
      linalg.yield %34 : f32
    } -> tensor<2x18x11x13xf32>
    %27 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26, %expanded_19 : tensor<2x18x11x13xf32>, tensor<2x18x1x1xf32>) outs(%25 : tensor<2x18x11x13xf32>) {
    ^bb0(%in: f32, %in_20: f32, %out: f32):
      %34 = arith.addf %in, %in_20 : f32
      linalg.yield %34 : f32
    } -> tensor<2x18x11x13xf32>
    %28 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%27 : tensor<2x18x11x13xf32>) outs(%25 : tensor<2x18x11x13xf32>) {
    ^bb0(%in: f32, %out: f32):
      %34 = arith.negf %in : f32
      %35 = math.exp %34 : f32
      %36 = arith.addf %35, %cst_1 : f32
      %37 = arith.divf %cst_1, %36 : f32
      linalg.yield %37 : f32
    } -> tensor<2x18x11x13xf32>
    %29 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%27, %28 : tensor<2x18x11x13xf32>, tensor<2x18x11x13xf32>) outs(%25 : tensor<2x18x11x13xf32>) {
    ^bb0(%in: f32, %in_20: f32, %out: f32):
      %34 = arith.mulf %in, %in_20 : f32
      linalg.yield %34 : f32
    } -> tensor<2x18x11x13xf32>
    %30 = tensor.empty() : tensor<2x18x22x26xf32>
    %31 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%30 : tensor<2x18x22x26xf32>) {
    ^bb0(%out: f32):
      %34 = linalg.index 0 : index
      %35 = linalg.index 1 : index
      %36 = linalg.index 2 : index
      %37 = linalg.index 3 : index
      %38 = arith.index_cast %36 : index to i64
      %39 = arith.sitofp %38 : i64 to f32
      %40 = arith.divf %39, %cst_5 : f32
      %41 = math.floor %40 : f32
      %42 = arith.maximumf %41, %cst_0 : f32
      %43 = arith.minimumf %42, %cst_6 : f32
      %44 = arith.fptosi %43 : f32 to i64
      %45 = arith.index_cast %44 : i64 to index
      %46 = arith.index_cast %37 : index to i64
      %47 = arith.sitofp %46 : i64 to f32
      %48 = arith.divf %47, %cst_5 : f32
      %49 = math.floor %48 : f32
      %50 = arith.maximumf %49, %cst_0 : f32
      %51 = arith.minimumf %50, %cst_7 : f32
      %52 = arith.fptosi %51 : f32 to i64
      %53 = arith.index_cast %52 : i64 to index
      %extracted = tensor.extract %29[%34, %35, %45, %53] : tensor<2x18x11x13xf32>
      linalg.yield %extracted : f32
    } -> tensor<2x18x22x26xf32>
    %padded = tensor.pad %31 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg5: index, %arg6: index, %arg7: index, %arg8: index):
      tensor.yield %cst_0 : f32
    } : tensor<2x18x22x26xf32> to tensor<2x18x24x28xf32>
    %32 = tensor.empty() : tensor<2x7x22x26xf32>
    %broadcasted = linalg.broadcast ins(%arg4 : tensor<7xf32>) outs(%32 : tensor<2x7x22x26xf32>) dimensions = [0, 2, 3] 
    %33 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %arg3 : tensor<2x18x24x28xf32>, tensor<7x18x3x3xf32>) outs(%broadcasted : tensor<2x7x22x26xf32>) -> tensor<2x7x22x26xf32>
    return %33 : tensor<2x7x22x26xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_2_18_torch.int64: "0x08000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000",
      torch_tensor_2_18_torch.int64_1: "0x08000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000020000000000000002000000000000000200000000000000020000000000000002000000000000000200000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000020000000000000002000000000000000200000000000000020000000000000002000000000000000200000000000000",
      torch_tensor_2_18_torch.int64_2: "0x08000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000",
      torch_tensor_2_18_torch.int64_3: "0x08000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_2_18_torch.int64_4: "0x08000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000",
      torch_tensor_2_18_torch.int64_5: "0x08000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000020000000000000002000000000000000200000000000000020000000000000002000000000000000200000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000020000000000000002000000000000000200000000000000020000000000000002000000000000000200000000000000",
      torch_tensor_2_18_torch.int64_6: "0x08000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000",
      torch_tensor_2_18_torch.int64_7: "0x08000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
    }
  }
#-}
