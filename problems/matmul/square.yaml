# The product of two matrices that do not fit in memory.
name: Square product
kind: matmul
left: {shape: [8192, 8192], dtype: float64}    # a description plans; a path (a.npy, a.zarr) also runs
right: {shape: [8192, 8192], dtype: float64}   # floats, integers or booleans
memory: 256 MiB                                # for the whole process
# transpose: left                              # without `right`, this gives XᵀX
# output: c.npy                                # or c.zarr; only `run` needs it
# chunks: [1024, 1024]                         # of a Zarr output
# machine: host                                # measures this machine; see `outcore machines`
