# The run worker: subsched and its dependencies, at exactly the versions that the daemon has.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates git git-lfs \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /opt/subsched/
RUN pip install --no-cache-dir --no-deps --requirement /opt/subsched/requirements.txt
COPY subsched_dagster /opt/subsched/subsched_dagster
RUN python -m compileall -q /opt/subsched
ENV PYTHONPATH=/opt/subsched PYTHONUNBUFFERED=1
LABEL subsched.image=worker
