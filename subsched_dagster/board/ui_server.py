"""The UI's process, which serves the board and Dagster's web app behind one guard. Its argument is its address."""

import json
import logging
import sys

from subsched_dagster.runtime.dagster_cli import before_dagster


def main(address_json: str) -> None:
    before_dagster()
    import uvicorn

    from subsched_dagster.board.app import whole_ui
    from subsched_dagster.home import Home
    from subsched_dagster.runtime.dagster_ui import dagster_ui
    from subsched_dagster.runtime.ui_address import UiAddress

    logging.basicConfig(format="%(asctime)s %(name)s %(levelname)s %(message)s")
    address = UiAddress(**json.loads(address_json))
    with dagster_ui() as dagster, whole_ui(Home.locate(), address, dagster) as app:
        uvicorn.run(app, host=address.host, port=address.port, log_level="warning", timeout_graceful_shutdown=2)


if __name__ == "__main__":
    main(sys.argv[1])
