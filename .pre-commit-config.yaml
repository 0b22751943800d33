# The hooks use .venv, so their versions are those of constraints.txt. `make hooks` installs them.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, markdown]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^src/
        pass_filenames: false
      - id: layers
        name: imports point down the layers
        entry: .venv/bin/lint-imports
        language: system
        files: ^src/
        pass_filenames: false
