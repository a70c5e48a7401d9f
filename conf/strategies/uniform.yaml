uniform:
  _target_: jaxsel.strategies.sampling.uniform
