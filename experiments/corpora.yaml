defaults:
  - override /recipe: raw
  - override /source: fineweb

question: Which open corpus makes the best model?

baseline_name: fineweb
variants:
  fineweb_edu: {source: fineweb_edu}
  refinedweb: {source: refinedweb}
  c4: {source: c4}
  dolma: {source: dolma}
  slimpajama: {source: slimpajama}
  redpajama2: {source: redpajama2}
  pile: {source: pile}

paper:
  setting: scale=fineweb_350bt max_epochs=3
  results:
    fineweb_edu: {score: 50.95}
    fineweb: {score: 49.00}
    refinedweb: {score: 48.61}
    c4: {score: 48.40}
    dolma: {score: 48.16}
    slimpajama: {score: 47.69}
    redpajama2: {score: 47.10}
    pile: {score: 46.45}
