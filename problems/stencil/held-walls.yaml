# Heat in a block whose conductivity varies. One wall is held at 100, the one opposite at 0, and the rest are insulated.
kind: stencil
name: Heat between held walls
fields:
  t: {shape: [640, 640, 640], dtype: float32}   # to run, give paths and an output
  k: {shape: [640, 640, 640], dtype: float32}   # from 0 to 1
constants: {dt: 0.08, last: 639}
kernel:
  formula: |
    flux = ((k + k[1,0,0]) * (t[1,0,0] - t) + (k + k[-1,0,0]) * (t[-1,0,0] - t)
          + (k + k[0,1,0]) * (t[0,1,0] - t) + (k + k[0,-1,0]) * (t[0,-1,0] - t)
          + (k + k[0,0,1]) * (t[0,0,1] - t) + (k + k[0,0,-1]) * (t[0,0,-1] - t))
    t = where(index(0) == 0, 100, where(index(0) == last, 0, t + dt * flux))
boundary: nearest
steps: 16
memory: 256 MiB
