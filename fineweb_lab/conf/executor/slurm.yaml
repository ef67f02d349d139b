kind: slurm
workers: 100  # Jobs of one stage at a time.
max_array: null  # The cluster's MaxArraySize.
cpu:  # Corpus stages. Whatever is null is left to the cluster.
  partition: null
  account: null
  qos: null
  cpus: 1
  memory_gb: null
  hours: null
  setup: null  # A shell command, such as `module load cuda`.
  sbatch: {}  # Further options, as in +executor.cpu.sbatch.constraint=ssd.
  workers: null
gpu:  # Training, evaluation and classifiers.
  partition: null  # The default one if it has GPUs, or else any that has.
  account: null
  qos: null
  gpus: null  # On each node, as sinfo gives them.
  gpu_memory_gb: 80
  cpus: null  # 4 per GPU.
  memory_gb: null
  hours: null
  setup: null
  sbatch: {}
  workers: null
