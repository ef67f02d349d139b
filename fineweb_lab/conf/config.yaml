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
variants: {}
sweep: null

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
