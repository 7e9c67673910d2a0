func.func @integers(%a: i32, %b: i32, %v: vector<4xi32>, %i: index) {
  %0 = arith.addi %a, %b overflow<nsw, nuw> : i32
  %1 = arith.divsi %a, %b : i32
  %2 = arith.shrui %a, %b : i32
  %3 = arith.shli %a, %b overflow<nsw> : i32
  %4 = arith.cmpi ule, %v, %v : vector<4xi32>
  %5 = arith.select %4, %v, %v : vector<4xi1>, vector<4xi32>
  %6 = arith.extsi %v : vector<4xi32> to vector<4xi64>
  %7 = arith.extui %v : vector<4xi32> to vector<4xi64>
  %8 = arith.trunci %v : vector<4xi32> to vector<4xi8>
  %9 = arith.index_castui %v : vector<4xi32> to vector<4xindex>
  %10 = arith.index_cast %i : index to i64
  %11 = arith.sitofp %v : vector<4xi32> to vector<4xf32>
  %12 = arith.uitofp %a : i32 to bf16
  %13:2 = arith.mulsi_extended %a, %b : i32
  %14:2 = arith.addui_extended %a, %b : i32, i1
  %15 = arith.floordivsi %i, %i : index
  %16 = math.ctlz %a : i32
  %17 = math.ipowi %a, %b : i32
  %true = arith.constant true
  %18 = arith.select %true, %v, %v : vector<4xi32>
  %19 = arith.constant -9223372036854775808 : i64
  cf.assert %true, "d\C3\A9j\C3\A0 \"vu\""
  return
}
func.func private @"floats and/or ü"(%x: f32 {some.hint = 1 : i64}, %v: vector<4xf32>, %n: i32, %t: tensor<3xf32>) -> (f32 {some.name = "y"}) attributes {kind = "test"} {
  %0 = arith.addf %x, %x fastmath<fast> : f32
  %1 = arith.remf %x, %x fastmath<nnan,ninf> : f32
  %2 = arith.cmpf une, %v, %v : vector<4xf32>
  %3 = arith.truncf %v : vector<4xf32> to vector<4xf16>
  %4 = arith.extf %3 : vector<4xf16> to vector<4xf64>
  %5 = arith.fptosi %v : vector<4xf32> to vector<4xi32>
  %6 = arith.bitcast %v : vector<4xf32> to vector<4xi32>
  %7 = arith.maxnumf %x, %x : f32
  %8 = arith.negf %x : f32
  %9 = math.erfc %x : f32
  %10 = math.isnan %v : vector<4xf32>
  %11 = math.isfinite %x : f32
  %12 = math.clampf %x to [%0, %1] : f32
  %13:2 = math.sincos %x : f32
  %14 = math.fpowi %x, %n : f32, i32
  %15 = math.fma %x, %x, %x : f32
  %16 = math.exp %t fastmath<afn> : tensor<3xf32>
  %17 = arith.constant dense<[0xFF800000, -0.0, 1.5]> : tensor<3xf32>
  %18 = arith.constant dense<[true, false]> : vector<2xi1>
  %19 = arith.constant 0xFF80 : bf16
  %20 = arith.constant 1.0e-40 : f32
  %21 = arith.constant dense<> : tensor<0x3xf32>
  %22 = builtin.unrealized_conversion_cast %x : f32 to i32
  return %0 : f32
}
