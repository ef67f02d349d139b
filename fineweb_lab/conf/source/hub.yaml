kind: hub
dataset: HuggingFaceFW/fineweb
config: null
split: train
files: null  # A glob within the dataset, in place of its card's config and split.
revision: null
columns: {text: text, id: id, url: url, date: date, dump: dump}
tokens: null
seed: 0
