# Stands in for the official PostgreSQL image, with its variables, folders and user.
FROM subsched-test-base
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postgresql \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin/ \
    && install -d -o postgres -g postgres -m 3777 /var/run/postgresql \
    && install -d -o postgres -g postgres -m 1777 /var/lib/postgresql/data
ENV PGDATA=/var/lib/postgresql/data
VOLUME /var/lib/postgresql/data
STOPSIGNAL SIGINT
CMD if [ ! -s "$PGDATA/PG_VERSION" ]; then \
        printenv POSTGRES_PASSWORD | initdb --no-sync --username "$POSTGRES_USER" --pwfile /dev/stdin \
        && echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf" \
        && echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres; \
    fi && exec postgres -c 'listen_addresses=*'
