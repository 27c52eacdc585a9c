# A 7-point Jacobi step, in tiles of 14 × 40 points that run along the slowest axis. Three planes of the tile and its
# halo must stay in the cache, beside the row that is being written.
name: Tiled Jacobi
kind: padding
machine: l1-cache
shape: [256, 256, 256]
dtype: float64
step: 40
arrays:
  u: {keep: [3, 16, 42]}
  u_next: {keep: [1, 1, 40], at: [1, 1, 1]}
