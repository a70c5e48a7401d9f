qbc_entropy:
  _target_: jaxsel.strategies.committee.qbc_entropy
