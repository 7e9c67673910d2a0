#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map5 = affine_map<(d0, d1, d2) -> (d2)>
#map6 = affine_map<(d0, d1, d2) -> (d0, d2)>
module {
  func.func @dynamic_encoder(%arg0: tensor<?x?x26xf32>, %arg1: tensor<26xf32>, %arg2: tensor<26xf32>, %arg3: tensor<26x26xf32>, %arg4: tensor<26xf32>, %arg5: tensor<75x26xf32>, %arg6: tensor<75xf32>, %arg7: tensor<26x75xf32>, %arg8: tensor<26xf32>) -> tensor<?x26xf32> {
    %c26_i64 = arith.constant 26 : i64
    %c1_i64 = arith.constant 1 : i64
    %c0_i64 = arith.constant 0 : i64
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant 0.000000e+00 : f64
    %c75_i64 = arith.constant 75 : i64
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
    %cast = tensor.cast %arg0 : tensor<?x?x26xf32> to tensor<?x1x26xf32>
    %collapsed = tensor.collapse_shape %cast [[0], [1, 2]] : tensor<?x1x26xf32> into tensor<?x26xf32>
    %2 = tensor.empty() : tensor<26x26xf32>
    %transposed = linalg.transpose ins(%arg3 : tensor<26x26xf32>) outs(%2 : tensor<26x26xf32>) permutation = [1, 0] 
    %dim_10 = tensor.dim %arg0, %c0 : tensor<?x?x26xf32>
    %3 = tensor.empty(%dim_10) : tensor<?x26xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<?x26xf32>) -> tensor<?x26xf32>
    %5 = linalg.matmul ins(%collapsed, %transposed : tensor<?x26xf32>, tensor<26x26xf32>) outs(%4 : tensor<?x26xf32>) -> tensor<?x26xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%5, %arg4 : tensor<?x26xf32>, tensor<26xf32>) outs(%3 : tensor<?x26xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.addf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x26xf32>
    %7 = arith.cmpi slt, %0, %c0_i64 : i64
    %8 = arith.select %7, %c1_i64, %0 : i64
    %9 = arith.extui %7 : i1 to i64
    %10 = arith.muli %8, %1 : i64
    %11 = arith.addi %9, %c1_i64 : i64
    %12 = arith.cmpi slt, %1, %c0_i64 : i64
    %13 = arith.select %12, %8, %10 : i64
    %14 = arith.select %12, %11, %9 : i64
    %15 = arith.muli %13, %c26_i64 : i64
    %16 = arith.cmpi sle, %14, %c1_i64 : i64
    cf.assert %16, "must have at most one inferred (negative) dimension"
    %17 = arith.index_cast %dim_10 : index to i64
    %18 = arith.muli %17, %c26_i64 : i64
    %19 = arith.divsi %18, %15 : i64
    %20 = arith.select %7, %19, %0 : i64
    %21 = arith.select %12, %19, %1 : i64
    %from_elements = tensor.from_elements %20, %21, %c26_i64 : tensor<3xi64>
    %reshape = tensor.reshape %6(%from_elements) : (tensor<?x26xf32>, tensor<3xi64>) -> tensor<?x?x26xf32>
    %22 = tensor.empty(%dim, %dim_9) : tensor<?x26x?xf32>
    %transposed_11 = linalg.transpose ins(%arg0 : tensor<?x?x26xf32>) outs(%22 : tensor<?x26x?xf32>) permutation = [0, 2, 1] 
    %23 = arith.cmpi sge, %0, %c0_i64 : i64
    cf.assert %23, "unimplemented: dynamic negative broadcast sizes"
    %24 = arith.cmpi sge, %1, %c0_i64 : i64
    cf.assert %24, "unimplemented: dynamic negative broadcast sizes"
    %25 = tensor.empty(%dim, %dim_9) : tensor<?x?x26xf32>
    %26 = linalg.generic {indexing_maps = [#map2], iterator_types = ["parallel", "parallel", "parallel"]} outs(%25 : tensor<?x?x26xf32>) {
    ^bb0(%out: f32):
      %152 = linalg.index 0 : index
      %153 = linalg.index 1 : index
      %154 = linalg.index 2 : index
      %155 = arith.index_cast %20 : i64 to index
      %156 = arith.cmpi eq, %155, %c1 : index
      %157 = arith.select %156, %c0, %152 : index
      %158 = arith.index_cast %21 : i64 to index
      %159 = arith.cmpi eq, %158, %c1 : index
      %160 = arith.select %159, %c0, %153 : index
      %extracted = tensor.extract %reshape[%157, %160, %154] : tensor<?x?x26xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x?x26xf32>
    cf.assert %16, "must have at most one inferred (negative) dimension"
    %27 = arith.muli %0, %1 : i64
    %28 = arith.muli %27, %c26_i64 : i64
    %29 = arith.divsi %28, %15 : i64
    %30 = arith.select %7, %29, %0 : i64
    %31 = arith.select %12, %29, %1 : i64
    %from_elements_12 = tensor.from_elements %30, %31, %c26_i64 : tensor<3xi64>
    %reshape_13 = tensor.reshape %26(%from_elements_12) : (tensor<?x?x26xf32>, tensor<3xi64>) -> tensor<?x?x26xf32>
    cf.assert %23, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %24, "unimplemented: dynamic negative broadcast sizes"
    %32 = tensor.empty(%dim, %dim_9) : tensor<?x26x?xf32>
    %33 = linalg.generic {indexing_maps = [#map2], iterator_types = ["parallel", "parallel", "parallel"]} outs(%32 : tensor<?x26x?xf32>) {
    ^bb0(%out: f32):
      %152 = linalg.index 0 : index
      %153 = linalg.index 1 : index
      %154 = linalg.index 2 : index
      %155 = arith.cmpi eq, %dim, %c1 : index
      %156 = arith.select %155, %c0, %152 : index
      %157 = arith.cmpi eq, %dim_9, %c1 : index
      %158 = arith.select %157, %c0, %154 : index
      %extracted = tensor.extract %transposed_11[%156, %153, %158] : tensor<?x26x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x26x?xf32>
    %34 = arith.muli %8, %c26_i64 : i64
    %35 = arith.muli %34, %1 : i64
    %36 = arith.select %12, %34, %35 : i64
    cf.assert %16, "must have at most one inferred (negative) dimension"
    %37 = arith.muli %0, %c26_i64 : i64
    %38 = arith.muli %37, %1 : i64
    %39 = arith.divsi %38, %36 : i64
    %40 = arith.select %7, %39, %0 : i64
    %41 = arith.select %12, %39, %1 : i64
    %from_elements_14 = tensor.from_elements %40, %c26_i64, %41 : tensor<3xi64>
    %reshape_15 = tensor.reshape %33(%from_elements_14) : (tensor<?x26x?xf32>, tensor<3xi64>) -> tensor<?x26x?xf32>
    %42 = arith.index_cast %30 : i64 to index
    %43 = arith.index_cast %31 : i64 to index
    %44 = arith.index_cast %41 : i64 to index
    %45 = arith.cmpi eq, %30, %40 : i64
    cf.assert %45, "mismatching contracting dimension"
    %46 = tensor.empty(%42, %43, %44) : tensor<?x?x?xf32>
    %47 = linalg.fill ins(%cst : f32) outs(%46 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %48 = linalg.batch_matmul ins(%reshape_13, %reshape_15 : tensor<?x?x26xf32>, tensor<?x26x?xf32>) outs(%47 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %49 = arith.muli %13, %1 : i64
    %50 = arith.addi %14, %c1_i64 : i64
    %51 = arith.select %12, %8, %49 : i64
    %52 = arith.select %12, %50, %9 : i64
    %53 = arith.cmpi sle, %52, %c1_i64 : i64
    cf.assert %53, "must have at most one inferred (negative) dimension"
    %54 = arith.muli %30, %31 : i64
    %55 = arith.muli %54, %41 : i64
    %56 = arith.divsi %55, %51 : i64
    %57 = arith.select %7, %56, %0 : i64
    %58 = arith.select %12, %56, %1 : i64
    %from_elements_16 = tensor.from_elements %57, %58, %58 : tensor<3xi64>
    %reshape_17 = tensor.reshape %48(%from_elements_16) : (tensor<?x?x?xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>
    %59 = arith.index_cast %57 : i64 to index
    %60 = arith.index_cast %58 : i64 to index
    %61 = tensor.empty(%59, %60, %60) : tensor<?x?x?xf32>
    %62 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%reshape_17 : tensor<?x?x?xf32>) outs(%61 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = arith.truncf %cst_5 : f64 to f32
      %153 = arith.mulf %in, %152 : f32
      linalg.yield %153 : f32
    } -> tensor<?x?x?xf32>
    %63 = tensor.empty(%59, %60) : tensor<?x?xi64>
    %64 = linalg.fill ins(%c0_i64 : i64) outs(%63 : tensor<?x?xi64>) -> tensor<?x?xi64>
    %65 = tensor.empty(%59, %60) : tensor<?x?xf32>
    %66 = linalg.fill ins(%cst_0 : f32) outs(%65 : tensor<?x?xf32>) -> tensor<?x?xf32>
    %67:2 = linalg.generic {indexing_maps = [#map2, #map3, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%62 : tensor<?x?x?xf32>) outs(%66, %64 : tensor<?x?xf32>, tensor<?x?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_33: i64):
      %152 = linalg.index 2 : index
      %153 = arith.index_cast %152 : index to i64
      %154 = arith.maximumf %in, %out : f32
      %155 = arith.cmpf ogt, %in, %out : f32
      %156 = arith.select %155, %153, %out_33 : i64
      linalg.yield %154, %156 : f32, i64
    } -> (tensor<?x?xf32>, tensor<?x?xi64>)
    %expanded = tensor.expand_shape %67#0 [[0], [1, 2]] output_shape [%59, %60, 1] : tensor<?x?xf32> into tensor<?x?x1xf32>
    %68 = linalg.generic {indexing_maps = [#map2, #map4, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%62, %expanded : tensor<?x?x?xf32>, tensor<?x?x1xf32>) outs(%61 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.subf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x?xf32>
    %69 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%68 : tensor<?x?x?xf32>) outs(%61 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = math.exp %in : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x?xf32>
    %70 = tensor.empty(%59, %60) : tensor<?x?x1xf32>
    %71 = linalg.fill ins(%cst : f32) outs(%70 : tensor<?x?x1xf32>) -> tensor<?x?x1xf32>
    %72 = linalg.generic {indexing_maps = [#map2, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%69 : tensor<?x?x?xf32>) outs(%71 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = arith.addf %in, %out : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x1xf32>
    %73 = linalg.generic {indexing_maps = [#map2, #map4, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%69, %72 : tensor<?x?x?xf32>, tensor<?x?x1xf32>) outs(%61 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.divf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x?xf32>
    cf.assert %23, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %24, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %24, "unimplemented: dynamic negative broadcast sizes"
    %74 = tensor.empty(%dim, %dim_9, %dim_9) : tensor<?x?x?xf32>
    %75 = linalg.generic {indexing_maps = [#map2], iterator_types = ["parallel", "parallel", "parallel"]} outs(%74 : tensor<?x?x?xf32>) {
    ^bb0(%out: f32):
      %152 = linalg.index 0 : index
      %153 = linalg.index 1 : index
      %154 = linalg.index 2 : index
      %155 = arith.cmpi eq, %59, %c1 : index
      %156 = arith.select %155, %c0, %152 : index
      %157 = arith.cmpi eq, %60, %c1 : index
      %158 = arith.select %157, %c0, %153 : index
      %159 = arith.select %157, %c0, %154 : index
      %extracted = tensor.extract %73[%156, %158, %159] : tensor<?x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x?x?xf32>
    cf.assert %53, "must have at most one inferred (negative) dimension"
    %76 = arith.muli %27, %1 : i64
    %77 = arith.divsi %76, %51 : i64
    %78 = arith.select %7, %77, %0 : i64
    %79 = arith.select %12, %77, %1 : i64
    %from_elements_18 = tensor.from_elements %78, %79, %79 : tensor<3xi64>
    %reshape_19 = tensor.reshape %75(%from_elements_18) : (tensor<?x?x?xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>
    cf.assert %23, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %24, "unimplemented: dynamic negative broadcast sizes"
    %80 = linalg.generic {indexing_maps = [#map2], iterator_types = ["parallel", "parallel", "parallel"]} outs(%25 : tensor<?x?x26xf32>) {
    ^bb0(%out: f32):
      %152 = linalg.index 0 : index
      %153 = linalg.index 1 : index
      %154 = linalg.index 2 : index
      %155 = arith.cmpi eq, %dim, %c1 : index
      %156 = arith.select %155, %c0, %152 : index
      %157 = arith.cmpi eq, %dim_9, %c1 : index
      %158 = arith.select %157, %c0, %153 : index
      %extracted = tensor.extract %arg0[%156, %158, %154] : tensor<?x?x26xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x?x26xf32>
    cf.assert %16, "must have at most one inferred (negative) dimension"
    %reshape_20 = tensor.reshape %80(%from_elements_12) : (tensor<?x?x26xf32>, tensor<3xi64>) -> tensor<?x?x26xf32>
    %81 = arith.index_cast %78 : i64 to index
    %82 = arith.index_cast %79 : i64 to index
    %83 = arith.cmpi eq, %78, %30 : i64
    cf.assert %83, "mismatching contracting dimension"
    %84 = arith.cmpi eq, %79, %31 : i64
    cf.assert %84, "mismatching contracting dimension"
    %85 = tensor.empty(%81, %82) : tensor<?x?x26xf32>
    %86 = linalg.fill ins(%cst : f32) outs(%85 : tensor<?x?x26xf32>) -> tensor<?x?x26xf32>
    %87 = linalg.batch_matmul ins(%reshape_19, %reshape_20 : tensor<?x?x?xf32>, tensor<?x?x26xf32>) outs(%86 : tensor<?x?x26xf32>) -> tensor<?x?x26xf32>
    cf.assert %16, "must have at most one inferred (negative) dimension"
    %88 = arith.muli %78, %79 : i64
    %89 = arith.muli %88, %c26_i64 : i64
    %90 = arith.divsi %89, %15 : i64
    %91 = arith.select %7, %90, %0 : i64
    %92 = arith.select %12, %90, %1 : i64
    %from_elements_21 = tensor.from_elements %91, %92, %c26_i64 : tensor<3xi64>
    %reshape_22 = tensor.reshape %87(%from_elements_21) : (tensor<?x?x26xf32>, tensor<3xi64>) -> tensor<?x?x26xf32>
    %93 = arith.index_cast %91 : i64 to index
    %94 = arith.cmpi eq, %dim, %93 : index
    cf.assert %94, "mismatched size for broadcast"
    %95 = arith.index_cast %92 : i64 to index
    %96 = arith.cmpi eq, %dim_9, %95 : index
    cf.assert %96, "mismatched size for broadcast"
    %97 = tensor.empty(%dim, %dim_9) : tensor<?x?x26xf32>
    %98 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %reshape_22 : tensor<?x?x26xf32>, tensor<?x?x26xf32>) outs(%97 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.addf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x26xf32>
    %99 = tensor.empty(%dim, %dim_9) : tensor<?x?x26xf64>
    %100 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%98 : tensor<?x?x26xf32>) outs(%99 : tensor<?x?x26xf64>) {
    ^bb0(%in: f32, %out: f64):
      %152 = arith.extf %in : f32 to f64
      linalg.yield %152 : f64
    } -> tensor<?x?x26xf64>
    %101 = tensor.empty(%dim, %dim_9) : tensor<?x?x1xf64>
    %102 = linalg.fill ins(%cst_1 : f64) outs(%101 : tensor<?x?x1xf64>) -> tensor<?x?x1xf64>
    %103 = linalg.generic {indexing_maps = [#map2, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%100 : tensor<?x?x26xf64>) outs(%102 : tensor<?x?x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %152 = arith.addf %in, %out : f64
      linalg.yield %152 : f64
    } -> tensor<?x?x1xf64>
    %104 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%103 : tensor<?x?x1xf64>) outs(%101 : tensor<?x?x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %152 = arith.divf %in, %cst_6 : f64
      linalg.yield %152 : f64
    } -> tensor<?x?x1xf64>
    %105 = linalg.generic {indexing_maps = [#map2, #map4, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%100, %104 : tensor<?x?x26xf64>, tensor<?x?x1xf64>) outs(%99 : tensor<?x?x26xf64>) {
    ^bb0(%in: f64, %in_33: f64, %out: f64):
      %152 = arith.subf %in, %in_33 : f64
      linalg.yield %152 : f64
    } -> tensor<?x?x26xf64>
    %106 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%105, %105 : tensor<?x?x26xf64>, tensor<?x?x26xf64>) outs(%99 : tensor<?x?x26xf64>) {
    ^bb0(%in: f64, %in_33: f64, %out: f64):
      %152 = arith.mulf %in, %in_33 : f64
      linalg.yield %152 : f64
    } -> tensor<?x?x26xf64>
    %107 = linalg.generic {indexing_maps = [#map2, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%106 : tensor<?x?x26xf64>) outs(%102 : tensor<?x?x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %152 = arith.addf %in, %out : f64
      linalg.yield %152 : f64
    } -> tensor<?x?x1xf64>
    %108 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%107 : tensor<?x?x1xf64>) outs(%101 : tensor<?x?x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %152 = arith.divf %in, %cst_6 : f64
      linalg.yield %152 : f64
    } -> tensor<?x?x1xf64>
    %109 = tensor.empty(%dim, %dim_9) : tensor<?x?x1xf32>
    %110 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%108 : tensor<?x?x1xf64>) outs(%109 : tensor<?x?x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %152 = arith.truncf %in : f64 to f32
      linalg.yield %152 : f32
    } -> tensor<?x?x1xf32>
    %111 = linalg.fill ins(%cst : f32) outs(%109 : tensor<?x?x1xf32>) -> tensor<?x?x1xf32>
    %112 = linalg.generic {indexing_maps = [#map2, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%98 : tensor<?x?x26xf32>) outs(%111 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = arith.addf %in, %out : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x1xf32>
    %113 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%112 : tensor<?x?x1xf32>) outs(%109 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = arith.divf %in, %cst_7 : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x1xf32>
    %114 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%110 : tensor<?x?x1xf32>) outs(%109 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = arith.truncf %cst_4 : f64 to f32
      %153 = arith.addf %in, %152 : f32
      linalg.yield %153 : f32
    } -> tensor<?x?x1xf32>
    %115 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%114 : tensor<?x?x1xf32>) outs(%109 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = math.rsqrt %in : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x1xf32>
    %116 = linalg.generic {indexing_maps = [#map2, #map4, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%98, %113 : tensor<?x?x26xf32>, tensor<?x?x1xf32>) outs(%97 : tensor<?x?x26xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.subf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x?x26xf32>
    %117 = tensor.empty(%dim) : tensor<?x1x26xf32>
    %118 = linalg.generic {indexing_maps = [#map2, #map4, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%116, %115 : tensor<?x?x26xf32>, tensor<?x?x1xf32>) outs(%117 : tensor<?x1x26xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.mulf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x1x26xf32>
    %119 = linalg.generic {indexing_maps = [#map2, #map5, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%118, %arg1 : tensor<?x1x26xf32>, tensor<26xf32>) outs(%117 : tensor<?x1x26xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.mulf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x1x26xf32>
    %120 = linalg.generic {indexing_maps = [#map2, #map5, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%119, %arg2 : tensor<?x1x26xf32>, tensor<26xf32>) outs(%117 : tensor<?x1x26xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.addf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x1x26xf32>
    %collapsed_23 = tensor.collapse_shape %120 [[0], [1, 2]] : tensor<?x1x26xf32> into tensor<?x26xf32>
    %121 = tensor.empty() : tensor<26x75xf32>
    %transposed_24 = linalg.transpose ins(%arg5 : tensor<75x26xf32>) outs(%121 : tensor<26x75xf32>) permutation = [1, 0] 
    %122 = tensor.empty(%dim) : tensor<?x75xf32>
    %123 = linalg.fill ins(%cst : f32) outs(%122 : tensor<?x75xf32>) -> tensor<?x75xf32>
    %124 = linalg.matmul ins(%collapsed_23, %transposed_24 : tensor<?x26xf32>, tensor<26x75xf32>) outs(%123 : tensor<?x75xf32>) -> tensor<?x75xf32>
    %125 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%124, %arg6 : tensor<?x75xf32>, tensor<75xf32>) outs(%122 : tensor<?x75xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.addf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x75xf32>
    %126 = arith.muli %13, %c75_i64 : i64
    cf.assert %16, "must have at most one inferred (negative) dimension"
    %127 = arith.muli %0, %c75_i64 : i64
    %128 = arith.divsi %127, %126 : i64
    %129 = arith.select %7, %128, %0 : i64
    %130 = arith.select %12, %128, %1 : i64
    %from_elements_25 = tensor.from_elements %129, %130, %c75_i64 : tensor<3xi64>
    %reshape_26 = tensor.reshape %125(%from_elements_25) : (tensor<?x75xf32>, tensor<3xi64>) -> tensor<?x?x75xf32>
    %131 = arith.index_cast %129 : i64 to index
    %132 = tensor.empty(%131) : tensor<?x1x75xf32>
    %cast_27 = tensor.cast %reshape_26 : tensor<?x?x75xf32> to tensor<?x1x75xf32>
    %133 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%cast_27 : tensor<?x1x75xf32>) outs(%132 : tensor<?x1x75xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = arith.divf %in, %cst_8 : f32
      %153 = math.erf %152 : f32
      %154 = arith.addf %153, %cst_2 : f32
      %155 = arith.mulf %154, %cst_3 : f32
      %156 = arith.mulf %in, %155 : f32
      linalg.yield %156 : f32
    } -> tensor<?x1x75xf32>
    %collapsed_28 = tensor.collapse_shape %133 [[0], [1, 2]] : tensor<?x1x75xf32> into tensor<?x75xf32>
    %134 = tensor.empty() : tensor<75x26xf32>
    %transposed_29 = linalg.transpose ins(%arg7 : tensor<26x75xf32>) outs(%134 : tensor<75x26xf32>) permutation = [1, 0] 
    %135 = arith.index_cast %129 : i64 to index
    %136 = tensor.empty(%135) : tensor<?x26xf32>
    %137 = linalg.fill ins(%cst : f32) outs(%136 : tensor<?x26xf32>) -> tensor<?x26xf32>
    %138 = linalg.matmul ins(%collapsed_28, %transposed_29 : tensor<?x75xf32>, tensor<75x26xf32>) outs(%137 : tensor<?x26xf32>) -> tensor<?x26xf32>
    %139 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%138, %arg8 : tensor<?x26xf32>, tensor<26xf32>) outs(%136 : tensor<?x26xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.addf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x26xf32>
    cf.assert %16, "must have at most one inferred (negative) dimension"
    %140 = arith.muli %129, %c26_i64 : i64
    %141 = arith.divsi %140, %15 : i64
    %142 = arith.select %7, %141, %0 : i64
    %143 = arith.select %12, %141, %1 : i64
    %from_elements_30 = tensor.from_elements %142, %143, %c26_i64 : tensor<3xi64>
    %reshape_31 = tensor.reshape %139(%from_elements_30) : (tensor<?x26xf32>, tensor<3xi64>) -> tensor<?x?x26xf32>
    %144 = arith.index_cast %142 : i64 to index
    %145 = arith.cmpi eq, %dim, %144 : index
    cf.assert %145, "mismatched size for broadcast"
    %146 = arith.index_cast %143 : i64 to index
    %147 = arith.cmpi eq, %146, %c1 : index
    cf.assert %147, "mismatched size for broadcast"
    %cast_32 = tensor.cast %reshape_31 : tensor<?x?x26xf32> to tensor<?x1x26xf32>
    %148 = linalg.generic {indexing_maps = [#map2, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%120, %cast_32 : tensor<?x1x26xf32>, tensor<?x1x26xf32>) outs(%117 : tensor<?x1x26xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %152 = arith.addf %in, %in_33 : f32
      linalg.yield %152 : f32
    } -> tensor<?x1x26xf32>
    %149 = tensor.empty(%dim) : tensor<?x26xf32>
    %150 = linalg.fill ins(%cst : f32) outs(%149 : tensor<?x26xf32>) -> tensor<?x26xf32>
    %151 = linalg.generic {indexing_maps = [#map2, #map6], iterator_types = ["parallel", "reduction", "parallel"]} ins(%148 : tensor<?x1x26xf32>) outs(%150 : tensor<?x26xf32>) {
    ^bb0(%in: f32, %out: f32):
      %152 = arith.addf %in, %out : f32
      linalg.yield %152 : f32
    } -> tensor<?x26xf32>
    return %151 : tensor<?x26xf32>
  }
}
