random:
  _target_: jaxsel.strategies.sampling.random
