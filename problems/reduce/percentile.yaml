# Each place's whole series must be in memory at once, and the maps are eight times the cap.
name: The 90th percentile along time
kind: reduce
input: {shape: [8760, 181, 360], dtype: float32, chunks: [24, 181, 360], dims: [time, lat, lon]}
window: {time: -1}
statistic: {quantile: 0.9}
memory: 256 MiB
