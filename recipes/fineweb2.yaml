# FineWeb-2's steps, for the language of the file that recipe.language.config= names.
# That file gives each threshold that says `from_config`, and the stop words.
language: {keep: null, newline: " "}
tidy_lines: false
rules:
  domain: {threshold: 1}
  subdomain: {threshold: 1}
  url: {threshold: 1}
  hard_blacklisted: {threshold: 1}
  soft_blacklisted: {threshold: 2}
  blacklisted_subword: {threshold: 1}
  language: {drop_if: "<", threshold: from_config}
  dup_line_frac: {signal: dup_nonblank_line_frac, threshold: from_config}
  top_2_gram: {threshold: from_config}
  top_3_gram: {threshold: from_config}
  top_4_gram: {threshold: from_config}
  duplicated_5_n_grams: {threshold: from_config}
  duplicated_6_n_grams: {threshold: from_config}
  duplicated_7_n_grams: {threshold: from_config}
  duplicated_8_n_grams: {threshold: from_config}
  duplicated_9_n_grams: {threshold: from_config}
  duplicated_10_n_grams: {threshold: from_config}
  empty: {threshold: 0}
  line_punct_ratio: {signal: nonblank_line_punct_ratio, drop_if: "<", threshold: from_config}
  dup_line_char_ratio: {drop_if: ">", threshold: 0.1}
  list_ratio: {threshold: from_config}
  gopher_short_doc: {threshold: 50}
  gopher_long_doc: {threshold: 100000}
  gopher_below_avg_threshold: {threshold: from_config}
  gopher_above_avg_threshold: {threshold: from_config}
  gopher_too_many_hashes: {signal: hashes_per_token, threshold: 0.1}
  gopher_too_many_ellipsis: {signal: ellipses_per_token, threshold: 0.1}
  gopher_too_many_bullets: {threshold: 0.9}
  gopher_too_many_end_ellipsis: {threshold: 0.3}
  gopher_below_alpha_threshold: {signal: alphabetic_per_token, threshold: from_config}
  gopher_enough_stop_words: {signal: distinct_stop_words, threshold: 2}
dedup:
  method: minhash
  scope: global
  ngram: 5
  bands: 14
  band_size: 8
  hash: xxhash
  export_as: minhash_cluster_size
pii: {emails: true, ips: true}
steps:
  - edit
  - filter: [blocklist, domain, subdomain, url, hard_blacklisted, soft_blacklisted, blacklisted_subword, language]
  - deduplicate
  - snapshot
  - filter:
      - dup_line_frac
      - top_2_gram
      - top_3_gram
      - top_4_gram
      - duplicated_5_n_grams
      - duplicated_6_n_grams
      - duplicated_7_n_grams
      - duplicated_8_n_grams
      - duplicated_9_n_grams
      - duplicated_10_n_grams
      - empty
      - line_punct_ratio
      - dup_line_char_ratio
      - list_ratio
  - filter  # MassiveText's quality rules, and then any others.
  - decontaminate
  - fix_encoding
  - mask
  - clear_table_lines
  - repeat
