kind: ray
address: null  # Of a running cluster, or `auto`. Null takes RAY_ADDRESS, or starts a local one.
workers: null  # As many as the cluster has room for.
cpu:  # Corpus stages.
  cpus: 1
  memory_gb: null
  custom: {}  # Ray's custom resources.
  workers: null
gpu:  # Training, evaluation and classifiers.
  gpus: null  # On each node, as Ray gives them.
  gpu_memory_gb: 80
  cpus: 1  # Per GPU.
  memory_gb: null
  custom: {}
  workers: null
