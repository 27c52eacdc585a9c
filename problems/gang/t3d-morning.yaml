# The job classes of Livermore's gang scheduler, on a machine the size of its Cray T3D. The jobs are made up.
name: A morning on 256 processors
kind: gang
processors: 256
slice: 2 min
swap: 2 min
max_workload: 512
classes:
  interactive: {weight: 20, max_wait: 10 min}
  debug: {weight: 8, max_wait: 30 min, do_not_disturb: 2 s}
  production: {weight: 2, max_wait: 2 h, do_not_disturb: 5 s}
  benchmark: {weight: 2, preempt: false}
  standby: {weight: 0.5}
jobs:
  ocean: {processors: 256, time: 70 min, class: production}
  lattice-qcd: {processors: 128, time: 60 min, class: standby}
  molecules: {processors: 64, time: 50 min, submit: 6 min, class: production}
  mesh-check: {processors: 32, time: 4 min, submit: 24 min, class: interactive}
  totalview: {processors: 64, time: 12 min, submit: 28 min, class: debug}
  linpack: {processors: 256, time: 14 min, submit: 40 min, class: benchmark}
  plasma: {processors: 128, time: 44 min, submit: 50 min, class: production}
  render: {processors: 16, time: 6 min, submit: 70 min, class: interactive}
  restart-test: {processors: 128, time: 8 min, submit: 96 min, class: debug}
  plot: {processors: 8, time: 2 min, submit: 130 min, class: interactive}
