"""The hosts that Codex may reach through the proxy."""

# API keys are served by another host, so the proxy alone would stop one.
CALL_HOSTS = ("chatgpt.com",)
# For a login and a refresh. An agent never reaches it.
LOGIN_HOST = "auth.openai.com"
