version: 1
description: A common first-level data cache, for padding
# `outcore calibrate` reads your own, and so does `lscpu --caches`.
cache:
  size: 32 KiB
  ways: 8
  line: 64 B
