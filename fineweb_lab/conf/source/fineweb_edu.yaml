kind: hub
dataset: HuggingFaceFW/fineweb-edu
config: default  # Or a snapshot, sample-10BT, sample-100BT or sample-350BT.
revision: null
tokens: null
seed: 0
