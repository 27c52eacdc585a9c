# Where and when each task of a graph runs, so that the last one ends soonest.
name: Split, sort and merge
kind: placement
processors: [2, 2]    # two machines of two processors; a number N means N machines of one
machine: {network: {latency: 0.2 ms, bandwidth: 40 MB/s}}
tasks:
  split: 1 ms
  sort-a: 21 ms
  sort-b: 21 ms                          # or {time: 21 ms, cores: 2, memory: 4 GiB}
  sort-c: [21 ms, 21 ms, 30 ms, 30 ms]   # a time for each processor
  merge: {time: 2 ms, pin: 0}            # pin: a processor, or a list of those allowed
edges:                                   # an edge costs nothing inside one machine
  - {from: split, to: sort-a, size: 64 KiB}   # latency + size / bandwidth
  - {from: split, to: sort-b, size: 64 KiB}
  - {from: split, to: sort-c, size: 64 KiB}
  - {from: sort-a, to: merge, time: 1.8 ms}   # or a time as it stands
  - {from: sort-b, to: merge, time: 1.8 ms}
  - {from: sort-c, to: merge, time: 1.8 ms}
# graph: tasks.dot    # a DOT, STG, WfFormat or node-link file, in place of tasks and edges
