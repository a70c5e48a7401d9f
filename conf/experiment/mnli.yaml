# @package _global_
defaults:
  - override /dataset: mnli
