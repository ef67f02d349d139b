kind: hub
dataset: tiiuae/falcon-refinedweb
files: data/train-*.parquet
columns: {text: content, date: timestamp}
revision: null
tokens: null
seed: 0
