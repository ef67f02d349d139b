defaults:
  - override /recipe: base

question: What does each step of FineWeb's pipeline add?

baseline_name: base
variants:
  minhash:
    recipe: {dedup: {method: minhash, scope: snapshot}}
  c4_rules:
    recipe:
      extends: fineweb
      rules:
        line_punct_ratio: {threshold: null}
        dup_line_char_ratio: {threshold: null}
        short_line_ratio: {threshold: null}
  line_rules:
    recipe: fineweb

paper:
  setting: scale=fineweb_350bt source=commoncrawl source.snapshots=fineweb source.tokens=all
  results:  # Of 36T tokens, 20T and in the end 15T were left.
    base: {score: 46.97}
    minhash: {score: 48.66, removed: 0.44}
    c4_rules: {score: 48.97}
    line_rules: {score: 49.00, removed: 0.58}
