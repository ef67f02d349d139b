defaults:
  - override /recipe: base

question: Should MinHash run within each snapshot, or across all of them?
requires: {snapshots: 2}

baseline_name: none
variants:
  per_snapshot:
    recipe: {dedup: {method: minhash, scope: snapshot}}
  global:
    recipe: {dedup: {method: minhash, scope: global}}

paper:
  setting: scale=fineweb_350bt source=commoncrawl source.snapshots=fineweb source.tokens=all
  results:  # Of 36T tokens, 20T and 4T were left.
    none: {score: 46.97}
    per_snapshot: {score: 48.66, removed: 0.44}
    global: {score: 46.93, removed: 0.89}
