# A blocked transpose, or the column pass of an FFT: a strip of columns is used again and again.
name: Column strip
kind: padding
machine: {cache: {size: 32 KiB, ways: 8, line: 64}}   # or a file from `outcore calibrate`
shape: [512, 512]       # of every array; 1 to 4 axes
dtype: float64
order: C                # or F
step: 8                 # the loop moves 8 elements at a time along the fastest axis
arrays:                 # laid out in this order, in one allocation
  a: {keep: [256, 8]}   # the box that must stay in the cache; `at: [0, 0]` is its corner
