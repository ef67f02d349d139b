defaults:
  - override /recipe: base

question: Which of C4's rules are worth what they remove?

recipe:
  dedup: {method: minhash, scope: snapshot}
  rules: {empty: {threshold: 0}}

variants:
  curly_bracket:
    recipe: {rules: {curly_bracket: {threshold: 1}}}
  word_lengths:
    recipe:
      line_edits: {remove_citations: false, javascript: false, policy: false}
  terminal_punctuation:
    recipe:
      line_edits:
        {terminal_punctuation: true, max_word_length: null, min_words: null,
         remove_citations: false, javascript: false, policy: false}
  all_but_terminal:
    recipe:
      line_edits: {terminal_punctuation: false}
      rules: &documents
        {lorem_ipsum: {threshold: 1}, curly_bracket: {threshold: 1}, too_few_sentences: {threshold: 5}}
  all:
    recipe:
      line_edits: {terminal_punctuation: true}
      rules: *documents

paper:
  setting: scale=fineweb source=commoncrawl
  measure: HellaSwag accuracy
  finding: Terminal punctuation was the largest single gain, and was left out for what it removes.
  results:
    baseline: {score: 43.75}
    curly_bracket: {score: 43.85, removed: 0.028}
    word_lengths: {score: 44.60, removed: 0.043}
    terminal_punctuation: {score: 45.45, removed: 0.30}
    all_but_terminal: {score: 47.10, removed: 0.07}
    all: {score: 48.95}
