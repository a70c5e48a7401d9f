# @package _global_
defaults:
  - /schema/simulate
  - /dataset: cifar10_high
  # Left out: qdd, since no published collection has embeddings, and coda, which takes minutes.
  - /strategies:
      - model_picker
      - bayes_picker
      - random
      - uniform
      - qbc_entropy
      - qbc_margin
      - qbc_least_confidence
      - amc
      - vma
      - galaxy
