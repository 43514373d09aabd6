tasks:
  - id: greet
    command: echo hello > greeting.txt
  - id: shout
    command: tr a-z A-Z < greeting.txt > shout.txt
    depends_on: [greet]
