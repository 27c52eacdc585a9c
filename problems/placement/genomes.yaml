# Two alignments fit the cores side by side, but not the memory.
name: Two genomes on one node
kind: placement
processors: [4]
machine: {memory: 32 GiB}
tasks:
  index: {time: 10 min, memory: 8 GiB}
  align-1: {time: 30 min, cores: 2, memory: 20 GiB}
  align-2: {time: 20 min, cores: 2, memory: 20 GiB}
  call-1: {time: 20 min, memory: 12 GiB}
  call-2: {time: 15 min, memory: 12 GiB}
  merge: {time: 5 min, cores: 4, memory: 4 GiB}
edges:
  - {from: index, to: align-1}
  - {from: index, to: align-2}
  - {from: align-1, to: call-1}
  - {from: align-2, to: call-2}
  - {from: call-1, to: merge}
  - {from: call-2, to: merge}
