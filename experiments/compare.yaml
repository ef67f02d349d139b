defaults:
  - override /recipe: raw
  - override /source: files

question: Which of these corpora makes the best model?

compare:
  paths: null  # Finished corpora, or names of sources. The first is the baseline.
