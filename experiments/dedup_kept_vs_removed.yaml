defaults:
  - override /recipe: base

question: In the oldest snapshot, is what global deduplication keeps better than what it removes?
requires: {snapshots: 2}

recipe:
  dedup: {method: minhash, scope: global}
  snapshot: oldest

baseline_name: kept
variants:
  removed:
    recipe:
      dedup: {keep: duplicates, then: {method: minhash, scope: snapshot}}

paper:
  setting: >-
    scale=fineweb source=commoncrawl source.snapshots=fineweb source.tokens=all
    recipe.snapshot=CC-MAIN-2013-48
  results:
    kept: {score: 40.50}
    removed: {score: 42.36}
