# A fallback, an optional task and a competition, with no agent and no Docker. In any git repository with a commit:
#
#   subsched run --config EXAMPLES/host.yaml --manifest EXAMPLES/recovery.yaml --allow-native
#   git show subsched/integration:report.txt
tasks:
  - id: download-prices
    command: echo "the price server is down" >&2; exit 1
    max_retries: 1
    fallback_task_id: cached-prices

  - id: cached-prices
    command: printf '3\n12\n7\n' > prices.txt

  - id: draw-chart
    command: echo "no plotter is installed; NO_RETRY"; exit 1
    optional: true

  # Slot 1 sorts as text and gets the wrong maximum; the other two agree, and outvote it.
  - id: highest-price
    depends_on: [download-prices]
    command: |
      if [ "$SUBSCHED_SLOT" = 1 ]; then order=""; else order=-n; fi
      sort $order prices.txt | tail -n 1 > highest.txt
    competitive: true
    slots: 3
    winner_selection: voting

  - id: report
    depends_on: [highest-price, draw-chart]
    command: echo "The highest price is $(cat highest.txt)." > report.txt
