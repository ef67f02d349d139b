# Every built-in rule, in the order of evaluation. A recipe turns one on by giving it a threshold.
rules:
  # URLs
  blocklist: {signal: own_blocklist, drop_if: ">=", threshold: 1}
  domain: {signal: domain, drop_if: ">=", threshold: null}
  subdomain: {signal: subdomain, drop_if: ">=", threshold: null}
  url: {signal: url, drop_if: ">=", threshold: null}
  hard_blacklisted: {signal: banned_words, drop_if: ">=", threshold: null}
  soft_blacklisted: {signal: soft_words, drop_if: ">=", threshold: null}
  blacklisted_subword: {signal: banned_subwords, drop_if: ">=", threshold: null}
  # Language
  language: {signal: language_score, drop_if: "<=", threshold: null}
  # MassiveText: repetition
  dup_para_frac: {signal: dup_para_frac, drop_if: ">", threshold: null}
  dup_para_char_frac: {signal: dup_para_char_frac, drop_if: ">", threshold: null}
  dup_line_frac: {signal: dup_line_frac, drop_if: ">", threshold: null}
  dup_line_char_frac: {signal: dup_line_char_frac, drop_if: ">", threshold: null}
  top_2_gram: {signal: top_2_gram, drop_if: ">", threshold: null}
  top_3_gram: {signal: top_3_gram, drop_if: ">", threshold: null}
  top_4_gram: {signal: top_4_gram, drop_if: ">", threshold: null}
  duplicated_5_n_grams: {signal: duplicated_5_n_grams, drop_if: ">", threshold: null}
  duplicated_6_n_grams: {signal: duplicated_6_n_grams, drop_if: ">", threshold: null}
  duplicated_7_n_grams: {signal: duplicated_7_n_grams, drop_if: ">", threshold: null}
  duplicated_8_n_grams: {signal: duplicated_8_n_grams, drop_if: ">", threshold: null}
  duplicated_9_n_grams: {signal: duplicated_9_n_grams, drop_if: ">", threshold: null}
  duplicated_10_n_grams: {signal: duplicated_10_n_grams, drop_if: ">", threshold: null}
  # MassiveText: quality
  gopher_short_doc: {signal: word_count, drop_if: "<", threshold: null}
  gopher_long_doc: {signal: word_count, drop_if: ">", threshold: null}
  gopher_below_avg_threshold: {signal: mean_word_length, drop_if: "<", threshold: null}
  gopher_above_avg_threshold: {signal: mean_word_length, drop_if: ">", threshold: null}
  gopher_too_many_hashes: {signal: hashes_per_word, drop_if: ">", threshold: null}
  gopher_too_many_ellipsis: {signal: ellipses_per_word, drop_if: ">", threshold: null}
  gopher_too_many_bullets: {signal: bullet_line_ratio, drop_if: ">", threshold: null}
  gopher_too_many_end_ellipsis: {signal: end_ellipsis_line_ratio, drop_if: ">", threshold: null}
  gopher_below_alpha_threshold: {signal: alphabetic_per_word, drop_if: "<", threshold: null}
  gopher_enough_stop_words: {signal: stop_words, drop_if: "<", threshold: null}
  # C4
  lorem_ipsum: {signal: lorem_ipsum, drop_if: ">=", threshold: null}
  curly_bracket: {signal: curly_bracket, drop_if: ">=", threshold: null}
  too_few_sentences: {signal: sentence_count, drop_if: "<", threshold: null}
  # FineWeb, on the text after C4's line edits
  empty: {signal: line_count, drop_if: "<=", threshold: null}
  line_punct_ratio: {signal: line_punct_ratio, drop_if: "<=", threshold: null}
  short_line_ratio: {signal: short_line_ratio, drop_if: ">=", threshold: null}
  dup_line_char_ratio: {signal: dup_line_char_ratio, drop_if: ">=", threshold: null}
  list_ratio: {signal: list_ratio, drop_if: ">", threshold: null}
  # In no published recipe
  character_count: {signal: character_count, drop_if: "<", threshold: null}
  digit_ratio: {signal: digit_ratio, drop_if: ">", threshold: null}
  uppercase_ratio: {signal: uppercase_ratio, drop_if: ">", threshold: null}
  whitespace_ratio: {signal: whitespace_ratio, drop_if: ">", threshold: null}
  punctuation_ratio: {signal: punctuation_ratio, drop_if: ">", threshold: null}
  symbol_ratio: {signal: symbol_ratio, drop_if: ">", threshold: null}
  non_ascii_ratio: {signal: non_ascii_ratio, drop_if: ">", threshold: null}
  broken_character_ratio: {signal: broken_character_ratio, drop_if: ">", threshold: null}
  character_entropy: {signal: character_entropy, drop_if: "<", threshold: null}
  compression_ratio: {signal: compression_ratio, drop_if: "<", threshold: null}
  mean_line_length: {signal: mean_line_length, drop_if: "<", threshold: null}
  longest_line: {signal: longest_line, drop_if: "<", threshold: null}
  long_line_char_ratio: {signal: long_line_char_ratio, drop_if: "<", threshold: null}
  uppercase_line_ratio: {signal: uppercase_line_ratio, drop_if: ">", threshold: null}
  lowercase_start_line_ratio: {signal: lowercase_start_line_ratio, drop_if: ">", threshold: null}
  digit_start_line_ratio: {signal: digit_start_line_ratio, drop_if: ">", threshold: null}
  question_line_ratio: {signal: question_line_ratio, drop_if: ">", threshold: null}
  table_line_ratio: {signal: table_line_ratio, drop_if: ">", threshold: null}
  word_entropy: {signal: word_entropy, drop_if: "<", threshold: null}
  unique_word_ratio: {signal: unique_word_ratio, drop_if: "<", threshold: null}
  uppercase_word_ratio: {signal: uppercase_word_ratio, drop_if: ">", threshold: null}
  capitalised_word_ratio: {signal: capitalised_word_ratio, drop_if: ">", threshold: null}
  short_word_ratio: {signal: short_word_ratio, drop_if: ">", threshold: null}
  long_word_ratio: {signal: long_word_ratio, drop_if: ">", threshold: null}
  links_per_word: {signal: links_per_word, drop_if: ">", threshold: null}
  markup_per_word: {signal: markup_per_word, drop_if: ">", threshold: null}
  exclamations_per_word: {signal: exclamations_per_word, drop_if: ">", threshold: null}
  # FineWeb-Edu, after deduplication
  edu_score:
    model: HuggingFaceFW/fineweb-edu-classifier
    rounded: true
    export_as: score
    drop_if: "<"
    threshold: null

blocklists: []  # Files of hosts or URLs, one per line, for the rule `blocklist`.
language:
  keep: [en]
  newline: ""
  stop_words: null  # The languages' own.
  config: null  # For recipe=fineweb2: one of FineWeb-2's language files.
edits: []  # Your functions from text to text, as file.py:name.
line_edits: null
tidy_lines: true  # Line endings, blank lines and trailing space change no built-in signal.
dedup: null
decontaminate: null  # Such as {tasks: [fineweb, my_task.jsonl]}.
snapshot: null
pii: null
repeat: null  # Such as {by: topic, times: {Health: 3, Games: 0.5}}.
steps: null  # FineWeb's order. Or a list, such as [deduplicate, filter, mask].
