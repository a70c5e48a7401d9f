vma:
  _target_: jaxsel.strategies.vma.vma
