"""Stands in for a runner of Gitea Actions: it takes a job from the real server, and reports a log and a result."""

from datetime import UTC, datetime

import httpx

from tests.rig.site import until

_RESULTS = {"success": "RESULT_SUCCESS", "failure": "RESULT_FAILURE", "cancelled": "RESULT_CANCELLED"}


def run_next_job(server_url, registration_token, conclusion, log):
    """Run the oldest waiting job. With no `conclusion`, it stays in progress."""
    with httpx.Client(base_url=f"{server_url}/api/actions/runner.v1.RunnerService", trust_env=False) as http:

        def call(method, **fields):
            return http.post(method, json=fields).raise_for_status().json()

        runner = call("Register", name="scripted", token=registration_token, labels=["ubuntu-latest"])["runner"]
        http.headers.update({"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})
        task, now = until(lambda: call("FetchTask").get("task"), 30)["id"], datetime.now(UTC).isoformat()
        if conclusion:
            rows = [{"time": now, "content": line} for line in log.splitlines() or [""]]
            call("UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
            call("UpdateTask", state={"id": task, "result": _RESULTS[conclusion], "stoppedAt": now})
