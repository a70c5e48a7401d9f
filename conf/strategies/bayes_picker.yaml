bayes_picker:
  _target_: jaxsel.strategies.bayes_picker.bayes_picker
