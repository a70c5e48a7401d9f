coda:
  _target_: jaxsel.strategies.coda.coda
