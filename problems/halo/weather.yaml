# A regional weather model: which process grid, and how often to exchange halos?
name: Weather grid
kind: halo
machine: cluster          # see `outcore machines`; or {network: {latency: 30 us, bandwidth: 10 Gbit/s}}
shape: [425, 300, 35]     # points west to east, south to north and upward; 1 to 4 axes
depth: [3, 3, 1]          # the stencil's reach, in points; one value, or one for each axis
stencil: star             # or box, which needs corners too
variables: 6              # values at each point
# dtype: float32          # of all the variables, or of each; float64 by default
periodic: false           # one value, or one for each axis
# whole: [2]              # axes that must not be cut, counted from 0
ranks: 72
# ranks_per_node: 4       # they share the node's memory and its network link
point_time: 20 ns         # one step at one point
scaling: [1, 4, 16, 72, 256, 1024, 4096]   # optional: a table of speed-up at these rank counts
# memory: 2 GiB           # for each rank
