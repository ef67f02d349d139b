defaults:
  - override /recipe: base

question: After MinHash in each snapshot, does a lighter global deduplication help?
requires: {snapshots: 2}

recipe:
  dedup: {method: minhash, scope: snapshot}

baseline_name: minhash
variants:
  url:
    recipe: {dedup: {then: {method: url, scope: global}}}
  line:
    recipe: {dedup: {then: {method: line, scope: global}}}
  long_line:
    recipe: {dedup: {then: {method: line, scope: global, min_words: 10}}}
  three_lines:
    recipe: {dedup: {then: {method: span, scope: global, span: 3}}}

paper:
  setting: scale=fineweb_350bt source=commoncrawl source.snapshots=fineweb source.tokens=all
  finding: >-
    All four were worse. Its long_line also dropped documents that were left with fewer than three
    sentences.
  results:
    minhash: {score: 48.66}
    url: {removed: 0.715}
    line: {removed: 0.778}
    long_line: {removed: 0.85}
    three_lines: {removed: 0.809}
