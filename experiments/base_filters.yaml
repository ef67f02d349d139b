defaults:
  - override /recipe: raw

question: Do the URL blocklist, the language threshold and MassiveText's rules make a better model?

recipe:
  rules: {language: {threshold: 0}}

baseline_name: english
variants:
  base:
    recipe: {extends: base, pii: null}

paper:
  setting: scale=fineweb source=commoncrawl
  finding: Base filtering was better, and left about 36T tokens of the 96 snapshots.
