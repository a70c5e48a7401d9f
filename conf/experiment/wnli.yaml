# @package _global_
defaults:
  - override /dataset: wnli
