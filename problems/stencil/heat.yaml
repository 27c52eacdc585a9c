# 16 steps of the heat equation on a 2 GiB array, inside 256 MiB.
kind: stencil
name: Heat
# A description is enough to plan. To run, give an output and a path: .npy, Zarr, NetCDF, HDF5 or TIFF.
input: {shape: [16384, 16384], dtype: float64}
# output: later.npy         # or later.zarr, with `chunks` if they are not the input's
kernel:                     # or {gaussian: {sigma: 2}}, {median: {size: 5}}, {formula: "x + laplace(x) / 8"}
  weights:
    - [0, 0.125, 0]
    - [0.125, 0.5, 0.125]
    - [0, 0.125, 0]
steps: 16
boundary: reflect           # or mirror, nearest, wrap, constant (with `fill`)
memory: 256 MiB             # for the whole process
