"""What `python -m jaxsel.run` can do. Each module's `run(task, folder)` takes a typed config."""
