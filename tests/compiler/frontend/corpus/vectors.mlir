func.func @vectors(%m: memref<?x8xf32>, %i: index, %x: f32) {
  %0 = vector.load %m[%i, %i] : memref<?x8xf32>, vector<4xf32>
  vector.store %0, %m[%i, %i] : memref<?x8xf32>, vector<4xf32>
  %mask = vector.create_mask %i : vector<4xi1>
  %1 = vector.maskedload %m[%i, %i], %mask, %0 : memref<?x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %m[%i, %i], %mask, %1 : memref<?x8xf32>, vector<4xi1>, vector<4xf32>
  %step = vector.step : vector<4xindex>
  %2 = vector.gather %m[%i, %i] [%step], %mask, %0 : memref<?x8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %m[%i, %i] [%step], %mask, %0 : memref<?x8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32>
  %3 = vector.broadcast %x : f32 to vector<4xf32>
  %4 = vector.fma %0, %1, %2 : vector<4xf32>
  %5 = vector.reduction <add>, %4 : vector<4xf32> into f32
  %6 = vector.reduction <maximumf>, %4, %x fastmath<reassoc> : vector<4xf32> into f32
  %7 = vector.extract %4[1] : f32 from vector<4xf32>
  %8 = vector.insert %7, %4 [%i] : f32 into vector<4xf32>
  %9 = vector.shuffle %0, %1 [0, 4, 1] : vector<4xf32>, vector<4xf32>
  %10 = vector.from_elements %x, %7 : vector<2xf32>
  %11 = vector.transfer_read %m[%i, %i], %x {in_bounds = [true]} : memref<?x8xf32>, vector<4xf32>
  %12 = vector.transfer_read %m[%i, %i], %x, %mask {permutation_map = affine_map<(d0, d1) -> (d0)>} : memref<?x8xf32>, vector<4xf32>
  vector.transfer_write %11, %m[%i, %i] : vector<4xf32>, memref<?x8xf32>
  %13 = vector.constant_mask [2] : vector<4xi1>
  %14 = vector.shape_cast %0 : vector<4xf32> to vector<2x2xf32>
  %15 = vector.bitcast %0 : vector<4xf32> to vector<8xi16>
  return
}
