rmed:
  _target_: jaxsel.strategies.duels.rmed
