#map = affine_map<(d0, d1, d2) -> (d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map6 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @dynamic_encoder(%arg0: tensor<?x?x26xf32>, %arg1: tensor<26xf32>, %arg2: tensor<26xf32>, %arg3: tensor<26x26xf32>, %arg4: tensor<26xf32>, %arg5: tensor<75x26xf32>, %arg6: tensor<75xf32>, %arg7: tensor<26x75xf32>, %arg8: tensor<26xf32>) -> tensor<?x26xf32> {
    %true = arith.constant true
    %c26_i64 = arith.constant 26 : i64
    %c1_i64 = arith.constant 1 : i64
    %c0_i64 = arith.constant 0 : i64
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant 0.000000e+00 : f64
    %cst_2 = arith.constant 1.000000e+00 : f32
    %cst_3 = arith.constant 5.000000e-01 : f32
    %cst_4 = arith.constant 1.000000e-05 : f64
    %cst_5 = arith.constant 0.19611613513818404 : f64
    %cst_6 = arith.constant 2.600000e+01 : f64
    %cst_7 = arith.constant 2.600000e+01 : f32
    %cst_8 = arith.constant 1.41421354 : f32
    %dim = tensor.dim %arg0, %c0 : tensor<?x?x26xf32>
    %0 = arith.index_cast %dim : index to i64
    %dim_9 = tensor.dim %arg0, %c1 : tensor<?x?x26xf32>
    %1 = arith.index_cast %dim_9 : index to i64
    %2 = tensor.empty() : tensor<26x26xf32>
    %transposed = linalg.transpose ins(%arg3 : tensor<26x26xf32>) outs(%2 : tensor<26x26xf32>) permutation = [1, 0] 
    %3 = arith.cmpi sge, %0, %c0_i64 : i64
    cf.assert %3, "negative values not allowed in new dimensions"
    %4 = tensor.empty(%dim) : tensor<?x26x26xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%transposed : tensor<26x26xf32>) outs(%4 : tensor<?x26x26xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?x26x26xf32>
    cf.assert %true, "mismatching contracting dimension"
    %6 = tensor.empty(%dim, %dim_9) : tensor<?x?x26xf32>
    %7 = linalg.fill ins(%cst : f32) outs(%6 : tensor<?x?x26xf32>) -> tensor<?x?x26xf32>
    %8 = linalg.batch_matmul ins(%arg0, %5 : tensor<?x?x26xf32>, tensor<?x26x26xf32>) outs(%7 : tensor<?x?x26xf32>) -> tensor<?x?x26xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8, %arg4 : tensor<?x?x26xf32>, tensor<26xf32>) outs(%6 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.addf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x26xf32>
    %10 = tensor.empty(%dim, %dim_9) : tensor<?x26x?xf32>
    %transposed_10 = linalg.transpose ins(%arg0 : tensor<?x?x26xf32>) outs(%10 : tensor<?x26x?xf32>) permutation = [0, 2, 1] 
    cf.assert %3, "unimplemented: dynamic negative broadcast sizes"
    %11 = arith.cmpi sge, %1, %c0_i64 : i64
    cf.assert %11, "unimplemented: dynamic negative broadcast sizes"
    %12 = tensor.empty(%dim, %dim_9) : tensor<?x?x26xf32>
    %13 = linalg.generic {indexing_maps = [#map1], iterator_types = ["parallel", "parallel", "parallel"]} outs(%12 : tensor<?x?x26xf32>) {
    ^bb0(%out: f32):
      %134 = linalg.index 0 : index
      %135 = linalg.index 1 : index
      %136 = linalg.index 2 : index
      %137 = arith.cmpi eq, %dim, %c1 : index
      %138 = arith.select %137, %c0, %134 : index
      %139 = arith.cmpi eq, %dim_9, %c1 : index
      %140 = arith.select %139, %c0, %135 : index
      %extracted = tensor.extract %9[%138, %140, %136] : tensor<?x?x26xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x?x26xf32>
    %14 = arith.cmpi slt, %0, %c0_i64 : i64
    %15 = arith.select %14, %c1_i64, %0 : i64
    %16 = arith.extui %14 : i1 to i64
    %17 = arith.muli %15, %1 : i64
    %18 = arith.addi %16, %c1_i64 : i64
    %19 = arith.cmpi slt, %1, %c0_i64 : i64
    %20 = arith.select %19, %15, %17 : i64
    %21 = arith.select %19, %18, %16 : i64
    %22 = arith.muli %20, %c26_i64 : i64
    %23 = arith.cmpi sle, %21, %c1_i64 : i64
    cf.assert %23, "must have at most one inferred (negative) dimension"
    %24 = arith.muli %0, %1 : i64
    %25 = arith.muli %24, %c26_i64 : i64
    %26 = arith.divsi %25, %22 : i64
    %27 = arith.select %14, %26, %0 : i64
    %28 = arith.select %19, %26, %1 : i64
    %from_elements = tensor.from_elements %27, %28, %c26_i64 : tensor<3xi64>
    %reshape = tensor.reshape %13(%from_elements) : (tensor<?x?x26xf32>, tensor<3xi64>) -> tensor<?x?x26xf32>
    cf.assert %3, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %11, "unimplemented: dynamic negative broadcast sizes"
    %29 = tensor.empty(%dim, %dim_9) : tensor<?x26x?xf32>
    %30 = linalg.generic {indexing_maps = [#map1], iterator_types = ["parallel", "parallel", "parallel"]} outs(%29 : tensor<?x26x?xf32>) {
    ^bb0(%out: f32):
      %134 = linalg.index 0 : index
      %135 = linalg.index 1 : index
      %136 = linalg.index 2 : index
      %137 = arith.cmpi eq, %dim, %c1 : index
      %138 = arith.select %137, %c0, %134 : index
      %139 = arith.cmpi eq, %dim_9, %c1 : index
      %140 = arith.select %139, %c0, %136 : index
      %extracted = tensor.extract %transposed_10[%138, %135, %140] : tensor<?x26x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x26x?xf32>
    %31 = arith.muli %15, %c26_i64 : i64
    %32 = arith.muli %31, %1 : i64
    %33 = arith.select %19, %31, %32 : i64
    cf.assert %23, "must have at most one inferred (negative) dimension"
    %34 = arith.muli %0, %c26_i64 : i64
    %35 = arith.muli %34, %1 : i64
    %36 = arith.divsi %35, %33 : i64
    %37 = arith.select %14, %36, %0 : i64
    %38 = arith.select %19, %36, %1 : i64
    %from_elements_11 = tensor.from_elements %37, %c26_i64, %38 : tensor<3xi64>
    %reshape_12 = tensor.reshape %30(%from_elements_11) : (tensor<?x26x?xf32>, tensor<3xi64>) -> tensor<?x26x?xf32>
    %39 = arith.index_cast %27 : i64 to index
    %40 = arith.index_cast %28 : i64 to index
    %41 = arith.index_cast %38 : i64 to index
    %42 = arith.cmpi eq, %27, %37 : i64
    cf.assert %42, "mismatching contracting dimension"
    %43 = tensor.empty(%39, %40, %41) : tensor<?x?x?xf32>
    %44 = linalg.fill ins(%cst : f32) outs(%43 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %45 = linalg.batch_matmul ins(%reshape, %reshape_12 : tensor<?x?x26xf32>, tensor<?x26x?xf32>) outs(%44 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %46 = arith.muli %20, %1 : i64
    %47 = arith.addi %21, %c1_i64 : i64
    %48 = arith.select %19, %15, %46 : i64
    %49 = arith.select %19, %47, %16 : i64
    %50 = arith.cmpi sle, %49, %c1_i64 : i64
    cf.assert %50, "must have at most one inferred (negative) dimension"
    %51 = arith.muli %27, %28 : i64
    %52 = arith.muli %51, %38 : i64
    %53 = arith.divsi %52, %48 : i64
    %54 = arith.select %14, %53, %0 : i64
    %55 = arith.select %19, %53, %1 : i64
    %from_elements_13 = tensor.from_elements %54, %55, %55 : tensor<3xi64>
    %reshape_14 = tensor.reshape %45(%from_elements_13) : (tensor<?x?x?xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>
    %56 = arith.index_cast %54 : i64 to index
    %57 = arith.index_cast %55 : i64 to index
    %58 = tensor.empty(%56, %57, %57) : tensor<?x?x?xf32>
    %59 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%reshape_14 : tensor<?x?x?xf32>) outs(%58 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = arith.truncf %cst_5 : f64 to f32
      %135 = arith.mulf %in, %134 : f32
      linalg.yield %135 : f32
    } -> tensor<?x?x?xf32>
    %60 = tensor.empty(%56, %57) : tensor<?x?xi64>
    %61 = linalg.fill ins(%c0_i64 : i64) outs(%60 : tensor<?x?xi64>) -> tensor<?x?xi64>
    %62 = tensor.empty(%56, %57) : tensor<?x?xf32>
    %63 = linalg.fill ins(%cst_0 : f32) outs(%62 : tensor<?x?xf32>) -> tensor<?x?xf32>
    %64:2 = linalg.generic {indexing_maps = [#map1, #map3, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%59 : tensor<?x?x?xf32>) outs(%63, %61 : tensor<?x?xf32>, tensor<?x?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_22: i64):
      %134 = linalg.index 2 : index
      %135 = arith.index_cast %134 : index to i64
      %136 = arith.maximumf %in, %out : f32
      %137 = arith.cmpf ogt, %in, %out : f32
      %138 = arith.select %137, %135, %out_22 : i64
      linalg.yield %136, %138 : f32, i64
    } -> (tensor<?x?xf32>, tensor<?x?xi64>)
    %expanded = tensor.expand_shape %64#0 [[0], [1, 2]] output_shape [%56, %57, 1] : tensor<?x?xf32> into tensor<?x?x1xf32>
    %65 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%59, %expanded : tensor<?x?x?xf32>, tensor<?x?x1xf32>) outs(%58 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.subf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x?xf32>
    %66 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%65 : tensor<?x?x?xf32>) outs(%58 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = math.exp %in : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x?xf32>
    %67 = tensor.empty(%56, %57) : tensor<?x?x1xf32>
    %68 = linalg.fill ins(%cst : f32) outs(%67 : tensor<?x?x1xf32>) -> tensor<?x?x1xf32>
    %69 = linalg.generic {indexing_maps = [#map1, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%66 : tensor<?x?x?xf32>) outs(%68 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = arith.addf %in, %out : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x1xf32>
    %70 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%66, %69 : tensor<?x?x?xf32>, tensor<?x?x1xf32>) outs(%58 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.divf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x?xf32>
    cf.assert %3, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %11, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %11, "unimplemented: dynamic negative broadcast sizes"
    %71 = tensor.empty(%dim, %dim_9, %dim_9) : tensor<?x?x?xf32>
    %72 = linalg.generic {indexing_maps = [#map1], iterator_types = ["parallel", "parallel", "parallel"]} outs(%71 : tensor<?x?x?xf32>) {
    ^bb0(%out: f32):
      %134 = linalg.index 0 : index
      %135 = linalg.index 1 : index
      %136 = linalg.index 2 : index
      %137 = arith.cmpi eq, %56, %c1 : index
      %138 = arith.select %137, %c0, %134 : index
      %139 = arith.cmpi eq, %57, %c1 : index
      %140 = arith.select %139, %c0, %135 : index
      %141 = arith.select %139, %c0, %136 : index
      %extracted = tensor.extract %70[%138, %140, %141] : tensor<?x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x?x?xf32>
    cf.assert %50, "must have at most one inferred (negative) dimension"
    %73 = arith.muli %24, %1 : i64
    %74 = arith.divsi %73, %48 : i64
    %75 = arith.select %14, %74, %0 : i64
    %76 = arith.select %19, %74, %1 : i64
    %from_elements_15 = tensor.from_elements %75, %76, %76 : tensor<3xi64>
    %reshape_16 = tensor.reshape %72(%from_elements_15) : (tensor<?x?x?xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>
    cf.assert %3, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %11, "unimplemented: dynamic negative broadcast sizes"
    %77 = linalg.generic {indexing_maps = [#map1], iterator_types = ["parallel", "parallel", "parallel"]} outs(%12 : tensor<?x?x26xf32>) {
    ^bb0(%out: f32):
      %134 = linalg.index 0 : index
      %135 = linalg.index 1 : index
      %136 = linalg.index 2 : index
      %137 = arith.cmpi eq, %dim, %c1 : index
      %138 = arith.select %137, %c0, %134 : index
      %139 = arith.cmpi eq, %dim_9, %c1 : index
      %140 = arith.select %139, %c0, %135 : index
      %extracted = tensor.extract %arg0[%138, %140, %136] : tensor<?x?x26xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x?x26xf32>
    cf.assert %23, "must have at most one inferred (negative) dimension"
    %reshape_17 = tensor.reshape %77(%from_elements) : (tensor<?x?x26xf32>, tensor<3xi64>) -> tensor<?x?x26xf32>
    %78 = arith.index_cast %75 : i64 to index
    %79 = arith.index_cast %76 : i64 to index
    %80 = arith.cmpi eq, %75, %27 : i64
    cf.assert %80, "mismatching contracting dimension"
    %81 = arith.cmpi eq, %76, %28 : i64
    cf.assert %81, "mismatching contracting dimension"
    %82 = tensor.empty(%78, %79) : tensor<?x?x26xf32>
    %83 = linalg.fill ins(%cst : f32) outs(%82 : tensor<?x?x26xf32>) -> tensor<?x?x26xf32>
    %84 = linalg.batch_matmul ins(%reshape_16, %reshape_17 : tensor<?x?x?xf32>, tensor<?x?x26xf32>) outs(%83 : tensor<?x?x26xf32>) -> tensor<?x?x26xf32>
    cf.assert %23, "must have at most one inferred (negative) dimension"
    %85 = arith.muli %75, %76 : i64
    %86 = arith.muli %85, %c26_i64 : i64
    %87 = arith.divsi %86, %22 : i64
    %88 = arith.select %14, %87, %0 : i64
    %89 = arith.select %19, %87, %1 : i64
    %from_elements_18 = tensor.from_elements %88, %89, %c26_i64 : tensor<3xi64>
    %reshape_19 = tensor.reshape %84(%from_elements_18) : (tensor<?x?x26xf32>, tensor<3xi64>) -> tensor<?x?x26xf32>
    %90 = arith.index_cast %88 : i64 to index
    %91 = arith.cmpi eq, %dim, %90 : index
    cf.assert %91, "mismatched size for broadcast"
    %92 = arith.index_cast %89 : i64 to index
    %93 = arith.cmpi eq, %dim_9, %92 : index
    cf.assert %93, "mismatched size for broadcast"
    %94 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %reshape_19 : tensor<?x?x26xf32>, tensor<?x?x26xf32>) outs(%6 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.addf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x26xf32>
    %95 = tensor.empty(%dim, %dim_9) : tensor<?x?x26xf64>
    %96 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%94 : tensor<?x?x26xf32>) outs(%95 : tensor<?x?x26xf64>) {
    ^bb0(%in: f32, %out: f64):
      %134 = arith.extf %in : f32 to f64
      linalg.yield %134 : f64
    } -> tensor<?x?x26xf64>
    %97 = tensor.empty(%dim, %dim_9) : tensor<?x?x1xf64>
    %98 = linalg.fill ins(%cst_1 : f64) outs(%97 : tensor<?x?x1xf64>) -> tensor<?x?x1xf64>
    %99 = linalg.generic {indexing_maps = [#map1, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%96 : tensor<?x?x26xf64>) outs(%98 : tensor<?x?x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %134 = arith.addf %in, %out : f64
      linalg.yield %134 : f64
    } -> tensor<?x?x1xf64>
    %100 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%99 : tensor<?x?x1xf64>) outs(%97 : tensor<?x?x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %134 = arith.divf %in, %cst_6 : f64
      linalg.yield %134 : f64
    } -> tensor<?x?x1xf64>
    %101 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%96, %100 : tensor<?x?x26xf64>, tensor<?x?x1xf64>) outs(%95 : tensor<?x?x26xf64>) {
    ^bb0(%in: f64, %in_22: f64, %out: f64):
      %134 = arith.subf %in, %in_22 : f64
      linalg.yield %134 : f64
    } -> tensor<?x?x26xf64>
    %102 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%101, %101 : tensor<?x?x26xf64>, tensor<?x?x26xf64>) outs(%95 : tensor<?x?x26xf64>) {
    ^bb0(%in: f64, %in_22: f64, %out: f64):
      %134 = arith.mulf %in, %in_22 : f64
      linalg.yield %134 : f64
    } -> tensor<?x?x26xf64>
    %103 = linalg.generic {indexing_maps = [#map1, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%102 : tensor<?x?x26xf64>) outs(%98 : tensor<?x?x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %134 = arith.addf %in, %out : f64
      linalg.yield %134 : f64
    } -> tensor<?x?x1xf64>
    %104 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%103 : tensor<?x?x1xf64>) outs(%97 : tensor<?x?x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %134 = arith.divf %in, %cst_6 : f64
      linalg.yield %134 : f64
    } -> tensor<?x?x1xf64>
    %105 = tensor.empty(%dim, %dim_9) : tensor<?x?x1xf32>
    %106 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%104 : tensor<?x?x1xf64>) outs(%105 : tensor<?x?x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %134 = arith.truncf %in : f64 to f32
      linalg.yield %134 : f32
    } -> tensor<?x?x1xf32>
    %107 = linalg.fill ins(%cst : f32) outs(%105 : tensor<?x?x1xf32>) -> tensor<?x?x1xf32>
    %108 = linalg.generic {indexing_maps = [#map1, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%94 : tensor<?x?x26xf32>) outs(%107 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = arith.addf %in, %out : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x1xf32>
    %109 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%108 : tensor<?x?x1xf32>) outs(%105 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = arith.divf %in, %cst_7 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x1xf32>
    %110 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%106 : tensor<?x?x1xf32>) outs(%105 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = arith.truncf %cst_4 : f64 to f32
      %135 = arith.addf %in, %134 : f32
      linalg.yield %135 : f32
    } -> tensor<?x?x1xf32>
    %111 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%110 : tensor<?x?x1xf32>) outs(%105 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = math.rsqrt %in : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x1xf32>
    %112 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%94, %109 : tensor<?x?x26xf32>, tensor<?x?x1xf32>) outs(%6 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.subf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x26xf32>
    %113 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%112, %111 : tensor<?x?x26xf32>, tensor<?x?x1xf32>) outs(%6 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.mulf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x26xf32>
    %114 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%113, %arg1 : tensor<?x?x26xf32>, tensor<26xf32>) outs(%6 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.mulf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x26xf32>
    %115 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%114, %arg2 : tensor<?x?x26xf32>, tensor<26xf32>) outs(%6 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.addf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x26xf32>
    %116 = tensor.empty() : tensor<26x75xf32>
    %transposed_20 = linalg.transpose ins(%arg5 : tensor<75x26xf32>) outs(%116 : tensor<26x75xf32>) permutation = [1, 0] 
    cf.assert %3, "negative values not allowed in new dimensions"
    %117 = tensor.empty(%dim) : tensor<?x26x75xf32>
    %118 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%transposed_20 : tensor<26x75xf32>) outs(%117 : tensor<?x26x75xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?x26x75xf32>
    cf.assert %true, "mismatching contracting dimension"
    %119 = tensor.empty(%dim, %dim_9) : tensor<?x?x75xf32>
    %120 = linalg.fill ins(%cst : f32) outs(%119 : tensor<?x?x75xf32>) -> tensor<?x?x75xf32>
    %121 = linalg.batch_matmul ins(%115, %118 : tensor<?x?x26xf32>, tensor<?x26x75xf32>) outs(%120 : tensor<?x?x75xf32>) -> tensor<?x?x75xf32>
    %122 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%121, %arg6 : tensor<?x?x75xf32>, tensor<75xf32>) outs(%119 : tensor<?x?x75xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.addf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x75xf32>
    %123 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%122 : tensor<?x?x75xf32>) outs(%119 : tensor<?x?x75xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = arith.divf %in, %cst_8 : f32
      %135 = math.erf %134 : f32
      %136 = arith.addf %135, %cst_2 : f32
      %137 = arith.mulf %136, %cst_3 : f32
      %138 = arith.mulf %in, %137 : f32
      linalg.yield %138 : f32
    } -> tensor<?x?x75xf32>
    %124 = tensor.empty() : tensor<75x26xf32>
    %transposed_21 = linalg.transpose ins(%arg7 : tensor<26x75xf32>) outs(%124 : tensor<75x26xf32>) permutation = [1, 0] 
    cf.assert %3, "negative values not allowed in new dimensions"
    %125 = tensor.empty(%dim) : tensor<?x75x26xf32>
    %126 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%transposed_21 : tensor<75x26xf32>) outs(%125 : tensor<?x75x26xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?x75x26xf32>
    cf.assert %true, "mismatching contracting dimension"
    %127 = linalg.batch_matmul ins(%123, %126 : tensor<?x?x75xf32>, tensor<?x75x26xf32>) outs(%7 : tensor<?x?x26xf32>) -> tensor<?x?x26xf32>
    %128 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%127, %arg8 : tensor<?x?x26xf32>, tensor<26xf32>) outs(%6 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.addf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x26xf32>
    %129 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%115, %128 : tensor<?x?x26xf32>, tensor<?x?x26xf32>) outs(%6 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %134 = arith.addf %in, %in_22 : f32
      linalg.yield %134 : f32
    } -> tensor<?x?x26xf32>
    %130 = tensor.empty(%dim) : tensor<?x26xf32>
    %131 = linalg.fill ins(%cst : f32) outs(%130 : tensor<?x26xf32>) -> tensor<?x26xf32>
    %132 = linalg.generic {indexing_maps = [#map1, #map5], iterator_types = ["parallel", "reduction", "parallel"]} ins(%129 : tensor<?x?x26xf32>) outs(%131 : tensor<?x26xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = arith.addf %in, %out : f32
      linalg.yield %134 : f32
    } -> tensor<?x26xf32>
    %133 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel"]} ins(%132 : tensor<?x26xf32>) outs(%130 : tensor<?x26xf32>) {
    ^bb0(%in: f32, %out: f32):
      %134 = arith.sitofp %1 : i64 to f32
      %135 = arith.divf %in, %134 : f32
      linalg.yield %135 : f32
    } -> tensor<?x26xf32>
    return %133 : tensor<?x26xf32>
  }
}
