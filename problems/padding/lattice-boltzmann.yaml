# The collision step of D2Q9 reads all nine distributions at one site. Unpadded, they are nine lines in a set of eight.
name: Lattice Boltzmann
kind: padding
machine: l1-cache
shape: [1024, 1024]
dtype: float64
step: 8
arrays:
  f0: {keep: [1, 8]}
  f1: {keep: [1, 8]}
  f2: {keep: [1, 8]}
  f3: {keep: [1, 8]}
  f4: {keep: [1, 8]}
  f5: {keep: [1, 8]}
  f6: {keep: [1, 8]}
  f7: {keep: [1, 8]}
  f8: {keep: [1, 8]}
