defaults:
  - override /recipe: fineweb_paper

question: Do FineWeb's three line rules make a better model?

recipe:
  rules:
    line_punct_ratio: {threshold: null}
    dup_line_char_ratio: {threshold: null}
    short_line_ratio: {threshold: null}

variants:
  line_punct:
    recipe: {rules: {line_punct_ratio: {threshold: 0.12}}}
  dup_line_chars:
    recipe: {rules: {dup_line_char_ratio: {threshold: 0.1}}}
  short_lines:
    recipe: {rules: {short_line_ratio: {threshold: 0.67}}}
  all_three:
    recipe:
      rules:
        line_punct_ratio: {threshold: 0.12}
        dup_line_char_ratio: {threshold: 0.1}
        short_line_ratio: {threshold: 0.67}

paper:
  setting: scale=fineweb source=commoncrawl
  finding: Its three baselines scored 42.25, 42.50 and 42.70.
  results:
    baseline: {score: 42.50}
    line_punct: {score: 42.85, removed: 0.101}
    dup_line_chars: {score: 42.78, removed: 0.125}
    short_lines: {score: 42.65, removed: 0.037}
    all_three: {score: 43.02, removed: 0.22}
