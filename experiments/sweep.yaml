# The baseline is the recipe with the rule off. Give either `values` or `removed`.
sweep:
  rule: null
  values: null  # Thresholds.
  removed: null  # Shares of the baseline's tokens to remove.
  max_runs: null  # Search within this many runs, then confirm the winner on fresh seeds.
