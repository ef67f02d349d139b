# FineWeb as it was released.
extends: base
line_edits:
  max_word_length: 1000
  remove_citations: true
  terminal_punctuation: false
  min_words: 3
  javascript: true
  policy: true
rules:
  lorem_ipsum: {threshold: 1}
  curly_bracket: {threshold: 1}
  too_few_sentences: {threshold: 5}
  empty: {threshold: 0}
  line_punct_ratio: {threshold: 0.12}
  short_line_ratio: {threshold: 0.67}
  dup_line_char_ratio: {threshold: 0.01}
  list_ratio: {threshold: 0.3}
dedup:
  method: minhash
  scope: snapshot
  ngram: 5
  bands: 14
  band_size: 8
  hash: sha1
  span: 3
  min_words: 0
  keep: survivors
  then: null
