# @package _global_
defaults:
  - fineweb
  - _self_

# The paper's ablation for deduplication and whole corpora: the same model on 350B tokens.
scale:
  name: fineweb_350bt
  steps: 166894
  curve_points: 10
