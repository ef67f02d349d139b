kind: local
workers: null  # All cores.
