galaxy:
  _target_: jaxsel.strategies.galaxy.galaxy
