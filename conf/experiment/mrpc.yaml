# @package _global_
defaults:
  - override /dataset: mrpc
