# Squid and nothing else. Each sandbox gets its own copy, and its configuration is given at start.
# Only the OpenSSL build can add a registry's password to a download.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates squid-openssl \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*
LABEL subsched.image=proxy
USER proxy
