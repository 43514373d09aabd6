# The run worker: subsched and its dependencies, at exactly the versions that the daemon has.
# A cluster's image also runs the daemon and the UI, and has what those need in `more.txt`.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates git git-lfs \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /opt/subsched/
RUN pip install --no-cache-dir --no-deps --requirement /opt/subsched/requirements.txt
COPY more.txt /opt/subsched/
RUN pip install --no-cache-dir --no-deps --requirement /opt/subsched/more.txt \
    && printf '#!/bin/sh\nexec python -P -m subsched_dagster "$@"\n' >/usr/local/bin/subsched \
    && chmod 755 /usr/local/bin/subsched
COPY METADATA /opt/subsched/subsched_dagster.dist-info/
COPY subsched_dagster /opt/subsched/subsched_dagster
RUN python -m compileall -q /opt/subsched
ENV PYTHONPATH=/opt/subsched PYTHONUNBUFFERED=1
LABEL subsched.image=worker
