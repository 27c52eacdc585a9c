# Jobs from a log in the Standard Workload Format. The machine's size comes from the log's header.
name: An afternoon's log
kind: gang
trace: afternoon.swf
slice: 1 min
swap: 1 min
classes:
  interactive: {weight: 10, queues: [0]}
  batch: {weight: 1, do_not_disturb: 5 s, queues: [1, 2]}
