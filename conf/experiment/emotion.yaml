# @package _global_
defaults:
  - override /dataset: emotion
