# Smooths each map of the sea's temperature. It goes round in longitude, and land, which is NaN, stays out of it.
kind: stencil
name: Sea temperatures without the land
input: {shape: [365, 3600, 7200], dtype: float32, chunks: [1, 1800, 3600], dims: [time, lat, lon]}
kernel: {formula: "where(isnan(x), nan, gaussian(x, sigma={lat: 4, lon: 4}, skipna=true))"}
boundary: {lat: nearest, lon: wrap}
memory: 1 GiB
