version: 1
description: Nodes on a 100 Gbit/s network, for placement, pipeline and halo
# Every figure is a round example, not a measurement. Measure your own network with a ping-pong test.
memory: 64 GiB           # for each node
network:
  latency: 2 us
  bandwidth: 100 Gbit/s
intranode:               # between two ranks of one node, for halo
  latency: 300 ns
  bandwidth: 10 GB/s
