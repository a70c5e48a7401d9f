defaults:
  - task: simulate
  - _self_
  - override hydra/job_logging: none

hydra:
  # With microseconds, runs that start in the same second get folders of their own.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  # run.json holds the config, and is written only if the run succeeds.
  output_subdir: null
  callbacks:
    share_machine: {_target_: jaxsel.launchers.ShareMachine}
  job:
    name: jaxsel
    chdir: false
  job_logging:
    root: {level: WARNING}
    loggers:
      hydra: {level: INFO}
