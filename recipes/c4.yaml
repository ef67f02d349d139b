# C4's rules (Raffel et al., 2020). fastText stands in for its langdetect, at FineWeb's threshold,
# and its list of bad words is not applied. C4 was made from WET text: add source.extractor=wet.
line_edits:
  max_word_length: 1000
  remove_citations: true
  terminal_punctuation: true
  min_words: 3
  javascript: true
  policy: true
rules:
  language: {threshold: 0.65}
  lorem_ipsum: {threshold: 1}
  curly_bracket: {threshold: 1}
  too_few_sentences: {threshold: 5}
  empty: {threshold: 0}
dedup: {method: span, scope: global, span: 3}
pii: {emails: true, ips: true}
