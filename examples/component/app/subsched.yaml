# Plain processes, so that the example needs no Docker and no subscription. `subsched init` writes real settings.
isolation:
  backend: host
verification:
  commands: [git diff --check HEAD]
