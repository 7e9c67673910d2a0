module @named attributes {some.flag} {
  memref.global "private" constant @table : memref<1x2xf32> = dense<[[0xFF800000, 2.0]]> {alignment = 64 : i64}
  memref.global @state : memref<3xi32> = uninitialized
  memref.global "private" @elsewhere : memref<3xi32>
  ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
  func.func @memrefs(%m: memref<?x6xf32>, %u: memref<*xf32>, %i: index, %two: memref<2xindex>, %some: memref<?xi32>, %bytes: memref<96xi8>) {
    %0 = memref.get_global @table : memref<1x2xf32>
    %1 = memref.alloc(%i) {alignment = 64 : i64} : memref<?x6xf32, 3>
    %2 = memref.alloca() : memref<4x6xf32>
    memref.copy %m, %2 : memref<?x6xf32> to memref<4x6xf32>
    %3 = memref.cast %m : memref<?x6xf32> to memref<*xf32>
    %4 = memref.cast %m : memref<?x6xf32> to memref<?x?xf32, strided<[?, 1], offset: ?>>
    %5 = memref.reinterpret_cast %u to offset: [%i], sizes: [2, %i], strides: [%i, 1] : memref<*xf32> to memref<2x?xf32, strided<[?, 1], offset: ?>>
    %6 = memref.reshape %u(%two) : (memref<*xf32>, memref<2xindex>) -> memref<?x?xf32>
    %7 = memref.reshape %m(%some) : (memref<?x6xf32>, memref<?xi32>) -> memref<*xf32>
    %8 = memref.subview %m[%i, 1] [1, 3] [1, 2] : memref<?x6xf32> to memref<3xf32, strided<[2], offset: ?>>
    %9 = memref.view %bytes[%i][%i] : memref<96xi8> to memref<?x2xf32>
    %10 = memref.collapse_shape %m [[0, 1]] : memref<?x6xf32> into memref<?xf32>
    %11 = memref.expand_shape %10 [[0, 1]] output_shape [%i, 3] : memref<?xf32> into memref<?x3xf32>
    %12 = memref.dim %u, %i : memref<*xf32>
    %13 = memref.rank %u : memref<*xf32>
    %14 = memref.load %m[%i, %i] : memref<?x6xf32>
    memref.store %14, %m[%i, %i] : memref<?x6xf32>
    %15 = memref.extract_aligned_pointer_as_index %m : memref<?x6xf32> -> index
    memref.dealloc %1 : memref<?x6xf32, 3>
    return
  }
}
