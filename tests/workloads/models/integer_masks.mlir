#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> ()>
#map2 = affine_map<(d0) -> (d0)>
#map3 = affine_map<(d0, d1) -> (d1)>
#map4 = affine_map<(d0, d1) -> (d0, 0)>
#map5 = affine_map<(d0, d1) -> (d0)>
module {
  func.func @integer_masks(%arg0: tensor<29x53xi32>, %arg1: tensor<53xi32>, %arg2: tensor<29x1xi1>) -> (tensor<29x53xi32>, tensor<29xi64>, tensor<53xi1>, tensor<29x53xi8>) {
    %c0_i32 = arith.constant 0 : i32
    %true = arith.constant true
    %false = arith.constant false
    %c5_i32 = arith.constant 5 : i32
    %c3_i32 = arith.constant 3 : i32
    %c-999_i32 = arith.constant -999 : i32
    %c999_i32 = arith.constant 999 : i32
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant dense<7> : tensor<i64>
    %0 = tensor.empty() : tensor<29x53xi32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %cst : tensor<29x53xi32>, tensor<i64>) outs(%0 : tensor<29x53xi32>) {
    ^bb0(%in: i32, %in_0: i64, %out: i32):
      %24 = arith.trunci %in_0 : i64 to i32
      %25 = arith.sitofp %in : i32 to f64
      %26 = arith.sitofp %24 : i32 to f64
      %27 = arith.divf %25, %26 : f64
      %28 = math.floor %27 : f64
      %29 = arith.fptosi %28 : f64 to i32
      linalg.yield %29 : i32
    } -> tensor<29x53xi32>
    %2 = tensor.empty() : tensor<53xi32>
    %3 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel"]} ins(%arg1 : tensor<53xi32>) outs(%2 : tensor<53xi32>) {
    ^bb0(%in: i32, %out: i32):
      %24 = arith.remsi %in, %c5_i32 : i32
      %25 = arith.cmpi ne, %24, %c0_i32 : i32
      %26 = arith.cmpi slt, %24, %c0_i32 : i32
      %27 = arith.andi %25, %26 : i1
      %28 = arith.addi %24, %c5_i32 : i32
      %29 = arith.select %27, %28, %24 : i32
      linalg.yield %29 : i32
    } -> tensor<53xi32>
    %4 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %3 : tensor<29x53xi32>, tensor<53xi32>) outs(%0 : tensor<29x53xi32>) {
    ^bb0(%in: i32, %in_0: i32, %out: i32):
      %24 = arith.addi %in, %in_0 : i32
      linalg.yield %24 : i32
    } -> tensor<29x53xi32>
    %5 = tensor.empty() : tensor<29x53xi1>
    %6 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %arg1 : tensor<29x53xi32>, tensor<53xi32>) outs(%5 : tensor<29x53xi1>) {
    ^bb0(%in: i32, %in_0: i32, %out: i1):
      %24 = arith.cmpi sgt, %in, %in_0 : i32
      linalg.yield %24 : i1
    } -> tensor<29x53xi1>
    %7 = linalg.generic {indexing_maps = [#map, #map4, #map], iterator_types = ["parallel", "parallel"]} ins(%6, %arg2 : tensor<29x53xi1>, tensor<29x1xi1>) outs(%5 : tensor<29x53xi1>) {
    ^bb0(%in: i1, %in_0: i1, %out: i1):
      %24 = arith.andi %in, %in_0 : i1
      linalg.yield %24 : i1
    } -> tensor<29x53xi1>
    %8 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %arg1 : tensor<29x53xi32>, tensor<53xi32>) outs(%0 : tensor<29x53xi32>) {
    ^bb0(%in: i32, %in_0: i32, %out: i32):
      %24 = arith.xori %in, %in_0 : i32
      linalg.yield %24 : i32
    } -> tensor<29x53xi32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%8 : tensor<29x53xi32>) outs(%0 : tensor<29x53xi32>) {
    ^bb0(%in: i32, %out: i32):
      %24 = arith.andi %in, %c3_i32 : i32
      linalg.yield %24 : i32
    } -> tensor<29x53xi32>
    %10 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<29x53xi32>) outs(%5 : tensor<29x53xi1>) {
    ^bb0(%in: i32, %out: i1):
      %24 = arith.extsi %in : i32 to i64
      %25 = arith.cmpi eq, %24, %c0_i64 : i64
      linalg.yield %25 : i1
    } -> tensor<29x53xi1>
    %11 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%7, %10 : tensor<29x53xi1>, tensor<29x53xi1>) outs(%5 : tensor<29x53xi1>) {
    ^bb0(%in: i1, %in_0: i1, %out: i1):
      %24 = arith.ori %in, %in_0 : i1
      linalg.yield %24 : i1
    } -> tensor<29x53xi1>
    %12 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %arg1 : tensor<29x53xi32>, tensor<53xi32>) outs(%0 : tensor<29x53xi32>) {
    ^bb0(%in: i32, %in_0: i32, %out: i32):
      %24 = arith.muli %in, %in_0 : i32
      linalg.yield %24 : i32
    } -> tensor<29x53xi32>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%12 : tensor<29x53xi32>) outs(%0 : tensor<29x53xi32>) {
    ^bb0(%in: i32, %out: i32):
      %24 = arith.maxsi %in, %c-999_i32 : i32
      %25 = arith.minsi %24, %c999_i32 : i32
      linalg.yield %25 : i32
    } -> tensor<29x53xi32>
    %14 = linalg.generic {indexing_maps = [#map, #map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%11, %4, %13 : tensor<29x53xi1>, tensor<29x53xi32>, tensor<29x53xi32>) outs(%0 : tensor<29x53xi32>) {
    ^bb0(%in: i1, %in_0: i32, %in_1: i32, %out: i32):
      %24 = arith.select %in, %in_0, %in_1 : i32
      linalg.yield %24 : i32
    } -> tensor<29x53xi32>
    %15 = tensor.empty() : tensor<29xi64>
    %16 = linalg.fill ins(%c0_i64 : i64) outs(%15 : tensor<29xi64>) -> tensor<29xi64>
    %17 = linalg.generic {indexing_maps = [#map, #map5], iterator_types = ["parallel", "reduction"]} ins(%11 : tensor<29x53xi1>) outs(%16 : tensor<29xi64>) {
    ^bb0(%in: i1, %out: i64):
      %24 = arith.extui %in : i1 to i64
      %25 = arith.addi %24, %out : i64
      linalg.yield %25 : i64
    } -> tensor<29xi64>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<29x53xi1>) outs(%5 : tensor<29x53xi1>) {
    ^bb0(%in: i1, %out: i1):
      %24 = arith.xori %in, %true : i1
      linalg.yield %24 : i1
    } -> tensor<29x53xi1>
    %19 = tensor.empty() : tensor<53xi1>
    %20 = linalg.fill ins(%false : i1) outs(%19 : tensor<53xi1>) -> tensor<53xi1>
    %21 = linalg.generic {indexing_maps = [#map, #map3], iterator_types = ["reduction", "parallel"]} ins(%18 : tensor<29x53xi1>) outs(%20 : tensor<53xi1>) {
    ^bb0(%in: i1, %out: i1):
      %24 = arith.ori %in, %out : i1
      linalg.yield %24 : i1
    } -> tensor<53xi1>
    %22 = tensor.empty() : tensor<29x53xi8>
    %23 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%14 : tensor<29x53xi32>) outs(%22 : tensor<29x53xi8>) {
    ^bb0(%in: i32, %out: i8):
      %24 = arith.trunci %in : i32 to i8
      linalg.yield %24 : i8
    } -> tensor<29x53xi8>
    return %14, %17, %21, %23 : tensor<29x53xi32>, tensor<29xi64>, tensor<53xi1>, tensor<29x53xi8>
  }
}
