"""Claude Code, on a Claude subscription. Its token needs no refresh, and its quota is reported only during a call."""

from subsched_dagster.agents.claude.agent import FLAGS, Claude
from subsched_dagster.agents.claude.credential import TOKEN_FILE, read_credential, token_to_save
from subsched_dagster.agents.claude.instructions import brief
from subsched_dagster.agents.claude.login import log_in
from subsched_dagster.agents.subscription import Provider

PROVIDER = Provider(
    agent=Claude,
    brief=brief,
    flags=FLAGS,
    self_report="claude --version && claude --help && { CLAUDE_CODE_OAUTH_TOKEN=none claude auth status; true; }",
    subscription_sign=r'"authMethod": *"oauth_token"',
    login_file=TOKEN_FILE,
    login_is_one_line=True,
    log_in=log_in,
    login_to_save=token_to_save,
    credential=read_credential,
)
