successive_rejects:
  _target_: jaxsel.strategies.successive_rejects.successive_rejects
