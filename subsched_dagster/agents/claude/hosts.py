"""The hosts that Claude Code may reach through the proxy."""

CALL_HOSTS = ("api.anthropic.com",)
LOGIN_HOSTS = ("platform.claude.com",)
