question: From which educational score should documents be kept?

baseline_name: fineweb
variants:
  from_2:
    recipe: {rules: {edu_score: {threshold: 2}}}
  from_3:
    recipe: {rules: {edu_score: {threshold: 3}}}
  from_4:
    recipe: {rules: {edu_score: {threshold: 4}}}

paper:
  setting: scale=fineweb_350bt source=commoncrawl source.snapshots=fineweb
  finding: It chose 3, with the largest gains on MMLU, ARC and OpenBookQA.
  results:  # Of 15T tokens, 1.3T were left.
    fineweb: {score: 49.00}
    from_3: {score: 50.95, removed: 0.91}
