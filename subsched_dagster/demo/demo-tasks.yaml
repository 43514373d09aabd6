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
  - id: coupons
    description: Let a coupon reduce the basket's total
  - id: workflow
    description: Run the tests on every push
  - id: refund
    description: Refund a returned item
    depends_on: [tax]
  - id: receipt
    description: Print a receipt with discount and tax
    depends_on: [tax, discount]
    competitive: true
    winner_selection: human
  - id: exchange
    description: Exchange one item for another
    depends_on: [refund]
  - id: index
    description: List the modules in MODULES.txt
    command: ls *.py | grep -v '^test_' > MODULES.txt
    depends_on: [coupons, exchange, receipt]
