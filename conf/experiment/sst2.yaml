# @package _global_
defaults:
  - override /dataset: sst2
