# A light-sheet volume of 16 GiB, as an OME-Zarr image of five levels.
name: A pyramid
kind: reduce
input:                    # or {files: slices/*.tif, stack: z}
  shape: [2048, 2048, 2048]
  dtype: uint16
  chunks: [1, 16, 2048]
  dims: [z, y, x]
# output: image.ome.zarr
window: [2, 2, 2]
statistic: mean           # `mode` for labels
levels: 5                 # or `auto`: until a level is one chunk
chunks: [64, 64, 64]
shards: [256, 512, 512]
compressor: zstd
memory: 256 MiB
