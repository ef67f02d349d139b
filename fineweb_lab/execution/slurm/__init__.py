"""`executor=slurm`."""
