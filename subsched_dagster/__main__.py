from subsched_dagster.cli import main

main()
