amc:
  _target_: jaxsel.strategies.amc.amc
