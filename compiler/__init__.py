"""MLIR in, machine code out. Private to Tilewright; `driver` is the way in.

`dtypes`, `errors`, `index`, `plan`, `records`, `schedule` and `space` are plain data and import
neither xDSL, islpy nor llvmlite, so every other package may use them freely.
"""
