# Removes bright specks that a ball of radius 3 does not fit into. The output stays uint16.
kind: stencil
name: An opening with a ball
input: {shape: [400, 2048, 2048], dtype: uint16, chunks: [50, 256, 256]}
kernel: {formula: "max(min(x, footprint=ball(3)), footprint=ball(3))"}
memory: 1 GiB
