# A year of hourly maps, averaged over each day.
name: Daily means
kind: reduce
input:                    # a path, or {files: maps/*.nc, along: time}; a description is enough to plan
  shape: [8760, 181, 360]
  dtype: float32
  chunks: [24, 181, 360]
  dims: [time, lat, lon]
# output: daily.zarr      # .zarr or .npy; only `run` needs it
window: {time: 24}        # -1 takes a whole axis, and drops it
# groups: {time: month.npy}   # in place of a window: a label for each index
statistic: mean           # or sum, std, var, min, max, count, first, mode, median, {quantile: 0.9}
# levels: auto            # writes an OME-Zarr pyramid, with a window such as {y: 2, x: 2}
skipna: true              # leaves out NaN and missing values
memory: 256 MiB           # caps the whole process
# machine: host           # measures this machine; see also `outcore machines`
