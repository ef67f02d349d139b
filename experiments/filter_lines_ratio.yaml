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
