# Prints a sandbox's environment, and then whether each HOST/PORT in its arguments takes a connection. For bash.
env -0 | base64 -w 0 | sed 's/^/environment /; s/$/\n/'
[ ! -e /var/run/secrets/kubernetes.io/serviceaccount/token ] || echo token
for target in "$KUBERNETES_SERVICE_HOST/$KUBERNETES_SERVICE_PORT" "$@"; do
    if : 3<>"/dev/tcp/$target"; then echo "open $target"; fi 2>/dev/null &
done
# A filter drops a packet without a word, so silence is the answer.
sleep 0.5
kill -s KILL $(jobs -p) 2>/dev/null
# The control: this bash can make connections at all.
(LC_ALL=C; : 3<>/dev/tcp/127.0.0.1/1) 2>&1 | grep -q 'Connection refused' && echo done
