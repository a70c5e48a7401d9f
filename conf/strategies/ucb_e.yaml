ucb_e:
  _target_: jaxsel.strategies.bandits.ucb_e
  exploration: 1.0
