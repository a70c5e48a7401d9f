# promptfoo wrote the other files here, each with the version in its name:
#   promptfoo eval -c config.yaml --no-cache -o VERSION.json  (or .jsonl, or .csv)
prompts:
  - { id: terse, label: terse, raw: "Be brief. {{country}}" }
  - { id: kind, label: kind, raw: "Be kind. {{country}}" }
providers:
  - { id: "exec:sh answer.sh small", label: small }
  - { id: "exec:sh answer.sh large", label: large }
tests:
  - description: Europe
    vars: { country: France }
    assert: [{ type: contains, value: Paris, metric: right }]
  - vars: { country: Peru }
    assert:
      - { type: contains, value: Lima, metric: right }
      - { type: contains, value: please, metric: polite }
  - vars: { country: Kenya }
    assert: [{ type: contains, value: Nairobi, metric: right }]
