question: For duplicated lines, is the paper's threshold of 0.1 better, or the release's 0.01?

recipe:
  rules: {dup_line_char_ratio: {threshold: null}}

variants:
  paper:
    recipe: {rules: {dup_line_char_ratio: {threshold: 0.1}}}
  released:
    recipe: {rules: {dup_line_char_ratio: {threshold: 0.01}}}

paper:
  setting: scale=fineweb source=commoncrawl
  finding: >-
    It gives 0.1, and tested the rule without the other two line rules. The released code and data
    use 0.01.
  results:
    baseline: {score: 42.50}
    paper: {score: 42.78, removed: 0.125}
