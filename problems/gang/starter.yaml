# When each parallel job runs, and when it is moved out, so that the weighted mean response is least.
name: A climate run and a debugging session
kind: gang
processors: 8
slice: 1 min                # the scheduler's unit of time
swap: 1 min                 # to move a job out, and again to move it in
max_workload: 16            # processors needed by the jobs that have started and not ended
classes:
  interactive: {weight: 10}
  production: {weight: 1, max_wait: 2 min, do_not_disturb: 15 s}   # 15 s for each processor of a job
  benchmark: {preempt: false}
jobs:
  climate: {processors: 8, time: 20 min, class: production}
  debug: {processors: 4, time: 2 min, submit: 3 min, class: interactive}
  linpack: {processors: 4, time: 6 min, submit: 4 min, class: benchmark}
# trace: week.swf           # a file in the Standard Workload Format, in place of jobs
