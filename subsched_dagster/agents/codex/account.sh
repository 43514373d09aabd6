# Asks Codex's app server about the login in the working directory, which it refreshes in place if REFRESH is true.
umask 077
mkdir -p "$HOME/.codex" && ln -s "$PWD/auth.json" "$HOME/.codex/auth.json" || exit 125
login=$PWD/auth.json
cd "$HOME" && : >replies
await() { until grep -qE "^\{\"id\":$1,|\"id\":$1\}\$" replies; do sleep 0.05; done; }

# The server prints nothing once its input has ended, and would answer these in any order.
{
    echo '{"id":0,"method":"initialize","params":{"clientInfo":{"name":"subsched","version":"1"}}}'
    echo '{"method":"initialized"}'
    echo '{"id":1,"method":"account/read","params":{"refreshToken":'"$REFRESH"'}}'
    await 1
    echo '{"id":2,"method":"account/rateLimits/read"}'
    await 2
} | codex "$@" app-server | tee replies
# In case Codex replaced the link instead of writing through it.
[ -L .codex/auth.json ] || [ ! -s .codex/auth.json ] || cat .codex/auth.json >"$login"
rm -f "$login.lock"
