bayes_duel:
  _target_: jaxsel.strategies.bayes_duel.bayes_duel
