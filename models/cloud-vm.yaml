version: 1
description: A virtual machine in the same region as its bucket, for stencil, rechunk, reduce and matmul
# Every figure is a round example, not a measurement.
cores: 8
disk:                    # a volume on the network, for scratch
  read: 250 MB/s
  write: 250 MB/s
  request: 100 us
  file: 200 us
  largest_request: 8 MiB
  in_flight: 4
  latency: 1 ms
store:                   # over a link of 10 Gbit/s
  read: 1 GB/s
  write: 1 GB/s
  latency: 30 ms
  in_flight: 64
core:                    # one core, while all are busy
  stencil: 200 GB/s      # of a kernel's operands, from the cache
  matmul: 30e9           # float64 operations a second
  copy: 3 GB/s
  decode: 1 GB/s
  encode: 400 MB/s
  staging: 6 GB/s
  request: 0 us
  file: 0 us
  page: 0 us
overhead:
  start: 5 ms
  page: 500 ns
  step: 50 us
  handover: 1 ms
  sync: 5 ms
matmul:                  # overheads, in the time of one float32 operation
  element: 32
  product: 8e6
  request: 2e6
  byte: 16
rechunk:
  pieces: [32 MiB, 8 MiB, 1 MiB, 64 KiB]
  preferred_block: 64 MiB
reduce:                  # a value, in copies of it
  folding: 1
  ordering: 8
stencil:                 # prices in operands, and the caches at which they change
  shifted: 2
  store: 2
  transfer: 32
  gather_slowdown: 16
  strip_cache: 512 KiB
  near_cache: 4 MiB
  far_slowdown: 3
  far_cache: 16 MiB
