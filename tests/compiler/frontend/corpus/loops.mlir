func.func @loops(%m: memref<?x8xf32>, %n: index, %x: f32, %c: i1) {
  %0 = affine.apply affine_map<(d0)[s0] -> (7 - d0 + s0 floordiv 2)>(%n)[%n]
  %1 = affine.apply affine_map<()[s0, s1] -> (s0 * s1 + s0 mod s1)>()[%n, %0]
  %2 = affine.min affine_map<(d0) -> (d0, 4)>(%n)
  %3 = affine.max affine_map<(d0)[s0] -> (d0, s0)>(%n)[%0]
  affine.for %i = 0 to %n step 2 {
    %4 = affine.load %m[symbol(%n) - %i - 1, %i mod 8] : memref<?x8xf32>
    affine.store %4, %m[%i, 0] : memref<?x8xf32>
    %5 = affine.vector_load %m[%i, 0] : memref<?x8xf32>, vector<8xf32>
    affine.vector_store %5, %m[%i + 1, 0] : memref<?x8xf32>, vector<8xf32>
  }
  %6 = scf.for %i = %0 to %n step %n iter_args(%sum = %x) -> f32 {
    %7 = scf.if %c -> f32 {
      scf.yield %sum : f32
    } else {
      scf.yield %x : f32
    }
    scf.yield %7 : f32
  } {some.unit}
  scf.for %i = %0 to %n step %n {
    scf.if %c {
      memref.store %x, %m[%i, %i] : memref<?x8xf32>
    }
  } {some.unit}
  scf.parallel (%i, %j) = (%0, %0) to (%n, %n) step (%n, %n) {
    memref.store %x, %m[%i, %j] : memref<?x8xf32>
  }
  %8 = scf.parallel (%i) = (%0) to (%n) step (%n) init (%x) -> f32 {
    scf.reduce(%x : f32) {
    ^bb0(%a: f32, %b: f32):
      %9 = arith.addf %a, %b : f32
      scf.reduce.return %9 : f32
    }
  }
  return
}
