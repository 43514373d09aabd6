"""The Model Context Protocol server, through which an assistant operates subsched. Only `server` imports the SDK."""
