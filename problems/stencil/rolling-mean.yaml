# xarray's rolling(time=30).mean() over forty years of daily maps.
kind: stencil
name: A trailing 30-day mean
input: {shape: [14610, 721, 1440], dtype: float32, chunks: [1, 721, 1440], dims: [time, lat, lon]}
kernel: {mean: {size: {time: 30}, align: trailing}}
boundary: constant
fill: .nan
memory: 1 GiB
