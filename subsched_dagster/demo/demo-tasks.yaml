version: "1.0"
tasks:
  - id: money
    description: Format cents as money
  - id: tax
    description: Add sales tax, rounded to the nearest cent
    depends_on: [money]
  - id: discount
    description: Take a percentage off a price
    depends_on: [money]
  - id: receipt
    description: Print a receipt with discount and tax
    depends_on: [tax, discount]
  - id: index
    description: List the modules in MODULES.txt
    command: ls *.py | grep -v '^test_' > MODULES.txt
    depends_on: [tax, discount]
