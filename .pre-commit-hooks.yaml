- id: flake8-jax
  name: flake8-jax
  description: Find JAX mistakes in Python files and notebooks.
  entry: flake8-jax check
  language: python
  types_or: [python, jupyter, markdown, myst]
  # The command spreads its own work over the cores, and prints one summary.
  require_serial: true

- id: flake8-jax-fix
  name: flake8-jax --fix
  description: Apply the safe fixes, and report the JAX mistakes that remain.
  entry: flake8-jax check --fix
  language: python
  types_or: [python, jupyter, markdown, myst]
  require_serial: true
