# @package _global_
defaults:
  - /schema/samplers
  - _self_

samplers: [random, latin, tpe, gp_greedy, gp_variance, gp_ucb]
trials: [2, 4, 8, 16, 32, 64, 128]
