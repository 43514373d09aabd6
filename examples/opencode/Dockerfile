# The sandbox's base, with OpenCode. Copy this folder into your repository's root; README.md has the steps.

# npm only fetches it: it is a native program, so the base needs no Node.
FROM node:22-bookworm-slim AS fetched
RUN npm install --prefix /tmp/npm --ignore-scripts --no-audit --no-fund --cache /tmp/npm/cache opencode-ai@1.19.5 \
    && mv "/tmp/npm/node_modules/opencode-linux-$(node -p process.arch)/bin/opencode" /opencode \
    && rm -rf /tmp/npm

# Any Debian-based image with your project's toolchain.
FROM python:3.12-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends jq ripgrep && rm -rf /var/lib/apt/lists/*
COPY --from=fetched /opencode /usr/local/bin/
COPY opencode/opencode-agent opencode/opencode.json /opt/opencode/
RUN chmod -R a+rX /opt/opencode && install /opt/opencode/opencode-agent /usr/local/bin/
