# A year of hourly maps, stored a day to a chunk, turned into a time series for each place.
name: Maps to time series
kind: rechunk
input:                    # a path, or {files: maps/*.nc, along: time}; a description is enough to plan
  shape: [8760, 181, 360]
  dtype: float32
  chunks: [24, 181, 360]
# output: by-place.zarr   # .zarr or .npy; only `run` needs it
chunks: [8760, 10, 10]    # in the output's order of axes, or by name as {time: -1}; none for .npy
# axes: [0, 1, 2]         # as numpy.transpose
memory: 256 MiB           # caps the whole process
# machine: host           # measures this machine; see also `outcore machines`
