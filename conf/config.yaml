defaults:
  - task: simulate
  - _self_
  - override hydra/job_logging: none

hydra:
  # run.json holds the config, and is written only if the run succeeds.
  output_subdir: null
  job:
    name: jaxsel
    chdir: false
  job_logging:
    root: {level: WARNING}
    loggers:
      hydra: {level: INFO}
