# Runs `codex exec "$@"` with the login from CODEX_LOGIN. Its standard output has no quota readings, so those
# of its session file are copied to standard error as they are written.
mkdir -p "$HOME/.codex" && printf '%s' "$CODEX_LOGIN" >"$HOME/.codex/auth.json" || exit 125
printf '%s' "$REPLY_SCHEMA" >"$HOME/.codex/reply.json"
unset CODEX_LOGIN REPLY_SCHEMA
[ ! -f /instructions/AGENTS.md ] || cp /instructions/AGENTS.md "$HOME/.codex/" || exit 125

# Codex loads the skills of even an untrusted workspace, and can only be told to skip them one by one.
skipped=$(
    find -L .agents/skills .codex/skills -maxdepth 8 -iname SKILL.md -exec realpath -z {} + 2>/dev/null |
        LC_ALL=C sed -z '\,^/etc/codex/skills/,d; s/[\\"]/\\&/g; s/\n/\\n/g; s/.*/{path="&",enabled=false},/' | tr -d '\0'
)
sessions() { find "$HOME/.codex/sessions" -name '*.jsonl' 2>/dev/null | sort | head -n 1; }

(
    until [ -n "$(sessions)" ]; do sleep 0.1; done
    tail -n +1 -s 0.1 -f "$(sessions)" | grep --line-buffered -F '"payload":{"type":"token_count"' >&2
) </dev/null >/dev/null &

codex exec --output-schema "$HOME/.codex/reply.json" -c "skills.config=[$skipped]" "$@"
code=$?
if [ -n "$(sessions)" ]; then
    grep -m 1 -F '"type":"turn_context"' "$(sessions)" >&2
    grep -F '"payload":{"type":"token_count"' "$(sessions)" | tail -n 1 >&2
fi
exit $code
