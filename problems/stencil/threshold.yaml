# Finds cells in a microscope's volume: a median against hot pixels, less the background, over a threshold.
kind: stencil
name: Background and threshold
input: {shape: [400, 2048, 2048], dtype: uint16, chunks: [50, 256, 256]}
kernel: {formula: "median(x, size=3) - gaussian(x, sigma=[2, 20, 20]) > 100"}
dtype: uint8
memory: 1 GiB
