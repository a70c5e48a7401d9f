# @package _global_
defaults:
  - /schema/shift
  - /strategies: [model_picker, bayes_picker, random, qbc_entropy, amc, vma, galaxy, qdd, coda]
  - _self_

epsilon: 0.43
