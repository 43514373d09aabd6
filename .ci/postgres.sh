# Starts the stand-in for the official PostgreSQL image as that one starts.
set -eu
[ "$1" = postgres ] || exec "$@"
if [ "$(id -u)" = 0 ]; then
    chown postgres "$PGDATA"
    exec setpriv --reuid postgres --regid postgres --init-groups sh "$0" "$@"
fi
: "${POSTGRES_USER:=postgres}" "${POSTGRES_DB:=$POSTGRES_USER}" "${POSTGRES_HOST_AUTH_METHOD:=scram-sha-256}"
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    if [ -z "${POSTGRES_PASSWORD-}" ] && [ "$POSTGRES_HOST_AUTH_METHOD" != trust ]; then
        echo "Error: the superuser has no password. Set POSTGRES_PASSWORD." >&2
        exit 1
    fi
    echo "${POSTGRES_PASSWORD:-none}" | initdb --no-sync --username "$POSTGRES_USER" --pwfile /dev/stdin
    echo "host all all all $POSTGRES_HOST_AUTH_METHOD" >>"$PGDATA/pg_hba.conf"
    # This first server passes `pg_isready`, though it has no port and is about to stop.
    pg_ctl --wait --options "-c listen_addresses=''" start
    [ "$POSTGRES_DB" = postgres ] || createdb --username "$POSTGRES_USER" "$POSTGRES_DB"
    sleep 0.5
    pg_ctl --wait stop
fi
exec "$@" -c 'listen_addresses=*'
