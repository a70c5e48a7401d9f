# @package _global_
defaults:
  - override /dataset: domain_drift

# The thesis finds its best value below the usual grid.
epsilon: [0.2, 0.24, 0.28, 0.3, 0.32, 0.34, 0.36, 0.38, 0.4, 0.42, 0.43, 0.44, 0.46, 0.48, 0.49]
