# A wave in a medium of varying speed, driven along its first row, with a snapshot every 50 steps.
kind: stencil
name: A wave
fields:
  u: {shape: [8192, 8192], dtype: float32}      # now; to run, give paths and an output
  old: {shape: [8192, 8192], dtype: float32}    # one step ago
  c: {shape: [8192, 8192], dtype: float32}      # the speed, which is only read
constants: {dt: 0.1}
kernel:
  formula: |
    next = 2*u - old + (c*dt)**2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u)
    old = u
    u = where(index(0) == 0, sin(step * dt), next)
steps: 200
snapshots: 50
keep: u
memory: 256 MiB
