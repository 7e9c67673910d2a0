func.func @tensors(%t: tensor<?x6xf32>, %s: tensor<2x6xf32>, %x: f32, %i: index, %shape: tensor<3xi64>) {
  %0 = tensor.pad %t nofold low[%i, 1] high[0, %i] {
  ^bb0(%a: index, %b: index):
    tensor.yield %x : f32
  } : tensor<?x6xf32> to tensor<9x?xf32>
  %1 = tensor.generate %i {
  ^bb0(%a: index, %b: index):
    tensor.yield %x : f32
  } : tensor<?x2xf32>
  %2 = tensor.generate {
  ^bb0(%a: index):
    tensor.yield %a : index
  } : tensor<2xindex>
  %3 = tensor.concat dim(0) %t, %s : (tensor<?x6xf32>, tensor<2x6xf32>) -> tensor<?x6xf32>
  %4 = tensor.extract_slice %t[%i, 1] [1, 3] [1, 2] : tensor<?x6xf32> to tensor<3xf32>
  %5 = tensor.insert_slice %4 into %t[0, 0] [1, 3] [1, 1] : tensor<3xf32> into tensor<?x6xf32>
  %6 = tensor.expand_shape %t [[0, 1], [2]] output_shape [%i, 2, 6] : tensor<?x6xf32> into tensor<?x2x6xf32>
  %7 = tensor.collapse_shape %6 [[0, 1, 2]] : tensor<?x2x6xf32> into tensor<?xf32>
  %8 = tensor.reshape %t(%shape) : (tensor<?x6xf32>, tensor<3xi64>) -> tensor<?x?x3xf32>
  %9 = tensor.cast %s : tensor<2x6xf32> to tensor<?x?xf32>
  %10 = tensor.splat %x[%i] : tensor<?x3xf32>
  %11 = tensor.from_elements %x : tensor<f32>
  %12 = tensor.expand_shape %11 [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
  %13 = tensor.collapse_shape %12 [] : tensor<1x1xf32> into tensor<f32>
  %14 = tensor.extract %13[] : tensor<f32>
  %15 = tensor.insert %14 into %t[%i, %i] : tensor<?x6xf32>
  %16 = tensor.dim %t, %i : tensor<?x6xf32>
  %17 = tensor.rank %t : tensor<?x6xf32>
  %18 = tensor.from_elements %i, %i, %i, %i : tensor<2x2xindex>
  return
}
