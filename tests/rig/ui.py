"""What a person does in the Dagster UI."""

import json
import re


def launch_job(page, port, name, **form):
    page.goto(f"http://127.0.0.1:{port}/locations/pipeline/jobs/app__{name}/playground")
    page.locator(".CodeMirror").first.click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(json.dumps({"ops": {f"app__{name}_task": {"config": form}}} if form else {}))
    page.wait_for_timeout(1000)  # the editor hands its text on after a pause
    page.get_by_role("button", name="Launch Run").click()
    page.wait_for_url(re.compile("/runs/"))
