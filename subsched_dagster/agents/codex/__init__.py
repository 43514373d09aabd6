"""Codex, on a ChatGPT subscription. Its login must be refreshed, and its quota can be read without a call."""

from subsched_dagster.agents.codex.agent import FLAGS, Codex
from subsched_dagster.agents.codex.credential import AUTH_FILE, auth_to_save, read_credential
from subsched_dagster.agents.codex.instructions import brief
from subsched_dagster.agents.codex.login import log_in
from subsched_dagster.agents.codex.refresh import refresh_login
from subsched_dagster.agents.subscription import Provider

PROVIDER = Provider(
    agent=Codex,
    brief=brief,
    flags=FLAGS,
    self_report="codex --version 2>/dev/null && codex exec --help",
    subscription_sign="",  # each call forces a ChatGPT login
    login_file=AUTH_FILE,
    login_is_one_line=False,
    log_in=log_in,
    login_to_save=auth_to_save,
    credential=read_credential,
    refresh=refresh_login,
)
