# A Fortran finite-difference kernel on a direct-mapped cache of 4,096 words, of the sort that was padded by hand for
# the Cray T3E. Two arrays are read in three columns, and four more at one point.
name: Finite differences
kind: padding
machine: {cache: {size: 32 KiB, ways: 1, line: 64}}
shape: [513, 513]
dtype: float64
order: F
arrays:
  x: {keep: [513, 3]}
  y: {keep: [513, 3]}
  aa: {keep: [1, 1], at: [0, 1]}
  dd: {keep: [1, 1], at: [0, 1]}
  rx: {keep: [1, 1], at: [0, 1]}
  ry: {keep: [1, 1], at: [0, 1]}
