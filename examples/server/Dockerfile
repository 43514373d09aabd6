# The daemon, the UI and the command line. Its build context is the repository's root.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates git \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/subsched
# Installed before the source is there, so that a change to it downloads nothing.
COPY pyproject.toml constraints.txt ./
RUN mkdir subsched_dagster subsched && touch README.md \
    && pip install --no-cache-dir --constraint constraints.txt --editable '.[mcp,notify,postgres]'
COPY subsched_dagster subsched_dagster
RUN python -m compileall -q subsched_dagster && chmod -R a+rX .
ENV PYTHONPATH=/opt/subsched PYTHONUNBUFFERED=1
USER 65532:65532
