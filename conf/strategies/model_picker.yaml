model_picker:
  _target_: jaxsel.strategies.model_picker.model_picker
  epsilon: ${epsilon}
