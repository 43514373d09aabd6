# Add this to your own subsched.yaml. Claude goes first, and OpenCode takes over at its limit.
agents:
  claude:
    priority: 100
  opencode:
    priority: 50
    command: [opencode-agent]
    hosts: [llm.example.com]
    secrets: [LLM_API_KEY]
