# An atmosphere model on 12 nodes of 48 cores. Its physics works on columns, so the vertical is not cut.
name: Atmosphere on 12 nodes
kind: halo
machine:
  memory: 192 GiB         # for each node
  network: {latency: 2 us, bandwidth: 25 Gbit/s}
  intranode: {latency: 300 ns, bandwidth: 5 GB/s}
shape: [1440, 720, 90]
depth: [3, 3, 1]
periodic: [true, false, false]
whole: [2]
variables: 10
dtype: float32
ranks: 576
ranks_per_node: 48
point_time: 5 ns
