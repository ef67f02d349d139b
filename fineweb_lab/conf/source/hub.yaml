kind: hub
dataset: HuggingFaceFW/fineweb
config: null
split: train
revision: null
columns: {text: text, id: id, url: url, date: date, dump: dump}
tokens: null
seed: 0
