# Water on a periodic sea: its height and two velocities, on a staggered grid.
kind: stencil
name: Shallow water
fields:
  h: {shape: [16384, 16384], dtype: float32}    # above the level at rest; to run, give paths and an output
  u: {shape: [16384, 16384], dtype: float32}    # at a cell's far side along axis 0
  v: {shape: [16384, 16384], dtype: float32}    # and along axis 1
# output: later.zarr                            # a group with h, u and v
constants: {g: 9.81, depth: 100, dt: 10, dx: 1000}
kernel:
  formula: |
    u = u - g*dt/dx * (h[1,0] - h)
    v = v - g*dt/dx * (h[0,1] - h)
    flow0 = (depth + (h + h[1,0])/2) * u
    flow1 = (depth + (h + h[0,1])/2) * v
    h = h - dt/dx * (flow0 - flow0[-1,0] + flow1 - flow1[0,-1])
boundary: wrap
steps: 48
memory: 256 MiB
