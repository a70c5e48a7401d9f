qdd:
  _target_: jaxsel.strategies.qdd.qdd
  beta: 0.333333333333  # diversity
  gamma: 0.333333333333  # density
