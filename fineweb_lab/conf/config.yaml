defaults:
  - _self_
  - catalogue@recipe
  - recipe: fineweb
  - source: sample
  - eval: small
  - scale: demo
  - executor: local
  - experiment: null
  - override hydra/job_logging: disabled
  - override hydra/hydra_logging: disabled

command: experiment
workdir: workdir  # The store.
out: out  # This command's results.

name: null
question: null
baseline_name: baseline
variants: {}
sweep: null
compare: null
paper: null
requires: {snapshots: 1, pages: false}

seeds: ${scale.seeds}
first_seed: 0
placebo: true
max_epochs: 1
language_model: null  # lid176, packaged or a path. Null is packaged for the sample, else lid176.
model: null  # For `evaluate`.

devices:  # Null is chosen to suit the machine and the scale.
  kind: null
  precision: null
  fp32_accumulation: true
  per_node: null
  nodes: 1
  launcher: []
  micro_batch: null
  compile: null
  checkpoint_minutes: 20
  allow_slow: false

export:
  samples: []
  tokens: false

power:
  level: 0.8
  difference: null

discover:
  better: null  # A path, or the name of a source.
  worse: null
  recipe: raw  # Applied to both first. Its own signals are ranked too.
  documents: 20000  # Of each.
  most_lost: 0.1  # The share of the better corpus's tokens that a rule may remove.
  most_removed: 0.5  # The same for the worse.
  tested: 3

label:
  url: null  # As in http://localhost:8000/v1. Null is OPENAI_BASE_URL, or else OpenAI.
  model: null
  key_variable: null
  documents: 1000
  characters: 6000
  rubric: null
  reply_tokens: 300
  concurrency: 8
  per_minute: null
  retries: 8

classifier:
  labels: null
  test: null
  encoder: Snowflake/snowflake-arctic-embed-m
  text: text
  score: score
  layers: null  # Chosen by cross-validation.

inspect:
  url: null  # Or an id.

leaderboard:
  merge: []

clean:
  what: [corpus, models, logs]  # Also checkpoints, downloads and scores.
  unused_days: 0
  ask: true

wandb:
  mode: auto
  project: fineweb_lab
  entity: null

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
