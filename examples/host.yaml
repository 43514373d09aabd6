# Settings for your own scripts: plain processes, with no isolation and no subscription.
isolation:
  backend: host
execution:
  concurrency: 3
verification:
  commands: [git diff --check HEAD]
