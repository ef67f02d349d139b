# The original is no longer served. This copy leaves out its copyrighted parts, such as Books3.
kind: hub
dataset: monology/pile-uncopyrighted
files: train/*.jsonl.zst
revision: null
tokens: null
seed: 0
