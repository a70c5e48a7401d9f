bayes_race:
  _target_: jaxsel.strategies.bayes_race.bayes_race
  use_costs: true
  use_judge: true
