defaults:
  - override /recipe: raw

question: Does text extracted from WARC make a better model than Common Crawl's WET text?
requires: {pages: true}

# As in the paper: any page whose likeliest language is English, and no other rule.
recipe:
  rules: {language: {threshold: 0}}

baseline_name: warc
variants:
  wet:
    source: {extractor: wet}

paper:
  setting: scale=fineweb source=commoncrawl
  results:
    warc: {score: 42.70}
    wet: {score: 41.08}
