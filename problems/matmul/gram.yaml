# XᵀX of two million samples of a thousand markers. X is read once, as bytes, and half of the product is computed.
name: Gram matrix
kind: matmul
left: {shape: [2000000, 1000], dtype: int8}
transpose: left
memory: 256 MiB
