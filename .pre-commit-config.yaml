# Runs this checkout's own code, from the .venv that scripts/test.py makes.
repos:
  - repo: local
    hooks:
      - id: toldonce
        name: toldonce check
        entry: .venv/bin/toldonce check --staged
        language: system
        pass_filenames: false
        always_run: true
