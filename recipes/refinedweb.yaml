# RefinedWeb's document filters, and its MinHash of 450 bands of 20 (Penedo et al., 2023).
# Its line corrections and its removal of exact substrings are not reproduced.
extends: base
dedup: {method: minhash, scope: global, ngram: 5, bands: 450, band_size: 20, hash: xxhash}
