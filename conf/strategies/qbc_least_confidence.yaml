qbc_least_confidence:
  _target_: jaxsel.strategies.committee.qbc_least_confidence
