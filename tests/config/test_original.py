"""A subsched.yaml that agent-scheduler accepts loads, and means the same."""

from functools import reduce

import pytest
import yaml

from tests.config.test_settings import load

DIGEST = "@sha256:" + "0123456789abcdef" * 4
STAGES = ("default", "planning", "plan_review", "implementation", "pr_review", "revision")
EVERY_KEY = f"""\
github:
  repo: Some-Owner/my_project.js
  base_branch: release/2.x
  mode: list
  include_labels: ["ai-ready", "good first issue"]  # all of them
  exclude_labels: []
  issues: [3, 1]
  completion:
    create_pr: false
    close_issue: true
agents:
  claude:
    enabled: true
    priority: 0
    models: {dict.fromkeys(STAGES, "us.vendor/model-4.5:1_0")}
    effort: {dict(zip(STAGES, ("low", "medium", "high", "xhigh", "max", "low"), strict=True))}
  codex:
    enabled: false
    priority: 90
    effort: {{default: high}}
routing:
  strategy: capacity-aware
  provider_capacity: {{preferred: true}}
  local_estimate: {{proactive_switch: false}}
billing:
  api_fallback: false
  metered_usage: false
  unknown_mode: disable
execution:
  concurrency: 1
  max_agent_switches: 1
  max_agent_failures: 1
  max_verification_failures: 1
  max_task_runtime: 21600
  max_tasks_per_run: 1
  pause_running_policy: continue
  agent_timeout_seconds: 300
  ci_monitoring: true
  pr_review_enabled: true
  max_review_cycles: 1
queue:
  priority:
    label_scores: {{"priority: high": 10, p3: 0}}
    tie_break: issue_number_asc
handoff:
  continuous: false
verification:
  commands:
    - uv run pytest -k "not slow"
    - go test ./...
  timeout_seconds: 1
workflow:
  mode: multi-stage
  stages: {{planning: true, plan_review: false}}
  limits: {{max_plan_revisions: 1}}
isolation:
  backend: container
  runtime: docker
  image: registry.example:5000/team/worker:1.2{DIGEST}
  network: subsched-provider-internal
  proxy_url: http://subsched-provider-proxy:3128
  proxy_image: proxy{DIGEST}
  auth:
    claude: /Users/zoë/.config/subsched-auth/claude
    codex: /Users/zoë/.config/subsched-auth/codex
  cpus: 0.5
  memory: 512m
  pids_limit: 1
  tmpfs_size: 1g
notifications:
  enabled: true
  max_delivery_attempts: 1
"""
SPELLINGS = {
    "plain": EVERY_KEY,
    "windows": "\ufeff" + EVERY_KEY.replace("\n", "\r\n"),
    "yes-no": EVERY_KEY.replace("true", "yes").replace("false", "No"),
    "on-off": EVERY_KEY.replace("true", "ON").replace("false", "off"),
    "quoted": EVERY_KEY.replace(": 1\n", ': "1"\n').replace("0.5", "'0.5'"),
    **{time: EVERY_KEY.replace("21600", time) for time in ("6h", "360m", "21600s", "0.25d", "21_600")},
}


def leaves(tree, path=()):
    if not isinstance(tree, dict):
        return {path: tree}
    return {found: value for key, branch in tree.items() for found, value in leaves(branch, (*path, key)).items()}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_key_keeps_its_value(tmp_path, spelling):
    loaded, written = load(tmp_path, SPELLINGS[spelling]).model_dump(mode="json"), leaves(yaml.safe_load(EVERY_KEY))
    assert {path: reduce(dict.get, path, loaded) for path in written} == written


@pytest.mark.parametrize(
    ("old", "new", "key", "value"),
    [
        ("release/2.x", "b" * 255, "github.base_branch", "b" * 255),
        ("subsched-provider-internal", "n" * 128, "isolation.network", "n" * 128),
        ("512m", "8G", "isolation.memory", "8g"),
        ("512m", "8 GiB", "isolation.memory", "8g"),
        ("512m", "512mb", "isolation.memory", "512m"),
        ("512m", "1073741824", "isolation.memory", "1073741824"),
        ("good first issue", "pre\u0302t", "github.include_labels", ["ai-ready", "prêt"]),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_limits_and_other_spellings(tmp_path, old, new, key, value):
    loaded = load(tmp_path, EVERY_KEY.replace(old, new)).model_dump(mode="json")
    assert reduce(dict.get, key.split("."), loaded) == value


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("release/2.x", "b" * 256, "github.base_branch"),
        ("[3, 1]", "[3, 3]", "github.issues"),
        ("priority: 0", "priority: -1", "agents.claude.priority"),
        ("512m", "512", "isolation.memory"),
        ("proxy" + DIGEST, "proxy:latest", "isolation.proxy_image"),
        ("http://", "http://me:hunter2@", "isolation.proxy_url"),
        (":3128", ":3128/path", "isolation.proxy_url"),
        ("attempts: 1", "attempts: 0", "notifications.max_delivery_attempts"),
    ],
    ids=lambda value: value[:20],
)
def test_what_the_original_refuses_is_refused_by_name(site, old, new, key):
    (site.root / "subsched.yaml").write_text(EVERY_KEY.replace(old, new))
    message = site.cli("config", "validate", code=2).err
    assert f": {key}: " in message
    assert "hunter2" not in message


def test_an_agent_that_is_not_listed_is_not_used(tmp_path):
    settings = load(tmp_path, "agents:\n  codex:\nisolation:\n  backend: disabled\n  runtime: docker\n")
    assert {name: agent.priority for name, agent in settings.enabled_agents.items()} == {"codex": 100}
