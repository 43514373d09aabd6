"""Plans three shell tasks, runs them, and adds a fourth on the way. In any git repository with a commit:

python EXAMPLES/waves.py
git show subsched/integration:loud.txt
"""

import sys
from pathlib import Path

from subsched_dagster import Event, Scheduler

TASKS = [
    {"id": "hello", "command": "echo hello > hello.txt"},
    {"id": "world", "command": "echo world > world.txt"},
    # No depends_on: the files that it reads put it in the second wave.
    {"id": "greeting", "command": "cat hello.txt world.txt > greeting.txt"},
]
SHOUT = {"id": "shout", "command": "tr a-z A-Z < greeting.txt > loud.txt"}

scheduler = Scheduler(config=Path(__file__).with_name("host.yaml"))
plan = scheduler.plan({"tasks": TASKS})
if problems := scheduler.validate(plan):
    sys.exit("\n".join(problems))
for wave in plan.waves:
    print(f"Wave {wave.wave_index}: {', '.join(wave.tasks)}")


def follow(event: Event) -> None:
    if event.kind == "TASK_COMPLETED":
        print(f"{event.task}: {event.data['status']}")
        if event.task == "greeting":
            scheduler.replan(new_tasks=[SHOUT])


unsubscribe = scheduler.on_event(follow)
result = scheduler.execute(plan, allow_native=True)
unsubscribe()
sys.exit(0 if result.succeeded else "\n".join(f"{task.key}: {task.reason}" for task in result.tasks if task.reason))
