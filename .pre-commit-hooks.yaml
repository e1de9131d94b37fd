- id: toldonce
  name: toldonce check
  description: Check the staged changes against the rules in .toldonce/.
  entry: toldonce check --staged
  language: python
  pass_filenames: false
  always_run: true # also for a commit that only deletes files
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
