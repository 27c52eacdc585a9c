# What preemption buys as checkpoints get slower. Run it with `outcore batch`.
name: Training runs and notebooks on 64 GPUs
kind: gang
processors: 64
slice: 5 min
swap: 5 min
classes:
  notebook: {weight: 10}
  training: {weight: 1, max_wait: 1 h, preempt: true}
jobs:
  pretrain: {processors: 64, time: 4 h, class: training}
  fine-tune: {processors: 32, time: 90 min, submit: 100 min, class: training}
  evaluate: {processors: 16, time: 20 min, submit: 80 min, class: notebook}
  explore: {processors: 8, time: 15 min, submit: 3 h, class: notebook}
vary:
  swap: [0, 5 min, 15 min, 30 min]
  classes.training.max_wait: [1 h, 8 h]
  classes.training.preempt: [true, false]
