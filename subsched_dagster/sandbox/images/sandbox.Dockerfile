# Where agents and gates run. BASE is any Debian-based image that has the project's toolchain.
ARG BASE=python:3.12-bookworm
ARG NODE=node:22-bookworm-slim

# npm only fetches the CLIs: both are native programs, so BASE needs no Node.
FROM ${NODE} AS clis
ARG CLAUDE_CODE_VERSION=2.1.358
ARG CODEX_VERSION=0.177.3
WORKDIR /tmp/npm
RUN npm install --prefix . --ignore-scripts --no-audit --no-fund --cache cache \
        "@anthropic-ai/claude-code@${CLAUDE_CODE_VERSION}" "@openai/codex@${CODEX_VERSION}" \
    && platform="linux-$(node -p process.arch)" \
    && mkdir /opt/agents \
    && mv "node_modules/@anthropic-ai/claude-code-${platform}" /opt/agents/claude \
    && mv "node_modules/@openai/codex-${platform}"/vendor/* /opt/agents/codex \
    && rm -rf node_modules cache

FROM ${BASE}
USER root
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates git git-lfs procps strace \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*
COPY --from=clis /opt/agents /opt/agents
# Codex finds its other programs beside its real path. Some engines show a mounted folder as root's, which git distrusts.
RUN ln -sf /opt/agents/claude/claude /opt/agents/codex/bin/codex /usr/local/bin/ \
    && git config --system --add safe.directory /workspace
# What the project's toolchain needs besides BASE, such as its package manager.
ARG TOOLS=true
RUN sh -ec "$TOOLS"
LABEL subsched.image=sandbox

# The uid is chosen at start and has no passwd entry to give a shell.
ENV SHELL=/bin/bash LANG=C.UTF-8 DISABLE_AUTOUPDATER=1
USER 65532:65532
WORKDIR /workspace
