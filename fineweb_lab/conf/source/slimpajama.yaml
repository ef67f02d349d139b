# cerebras/SlimPajama-627B has left the Hub. This is a third party's copy, as Parquet.
kind: hub
dataset: gmongaras/SlimPajama-627B_Reupload
files: data/train-*.parquet
revision: null
tokens: null
seed: 0
