// relu(x @ weight.T + bias), in the form that torch-mlir gives a linear layer.
#matrix = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (n)>

func.func @linear_relu(%x: tensor<64x384xf32>, %weight: tensor<512x384xf32>, %bias: tensor<512xf32>)
    -> tensor<64x512xf32> {
  %zero = arith.constant 0.0 : f32
  %columns = tensor.empty() : tensor<384x512xf32>
  %transposed = linalg.transpose ins(%weight : tensor<512x384xf32>)
      outs(%columns : tensor<384x512xf32>) permutation = [1, 0]
  %empty = tensor.empty() : tensor<64x512xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<64x512xf32>) -> tensor<64x512xf32>
  %product = linalg.matmul ins(%x, %transposed : tensor<64x384xf32>, tensor<384x512xf32>)
      outs(%zeros : tensor<64x512xf32>) -> tensor<64x512xf32>
  %y = linalg.generic {indexing_maps = [#matrix, #row, #matrix],
                       iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : tensor<64x512xf32>, tensor<512xf32>) outs(%empty : tensor<64x512xf32>) {
  ^bb0(%p: f32, %b: f32, %unused: f32):
    %sum = arith.addf %p, %b : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<64x512xf32>
  return %y : tensor<64x512xf32>
}
