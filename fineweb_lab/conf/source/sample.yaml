kind: sample
extractor: trafilatura
tokens: null
seed: 0
