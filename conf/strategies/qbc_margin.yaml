qbc_margin:
  _target_: jaxsel.strategies.committee.qbc_margin
