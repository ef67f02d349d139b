# FineWeb-2, with each document repeated by the size of its cluster of duplicates, as its README advises.
extends: fineweb2
repeat:
  by: cluster_size
  ranges: {1: 1, 2: 2, 3: 3, 5: 5, 100: 8, 1000: 1}
