# Adds a second toolchain to BASE. The official Python and Node images keep theirs in /usr/local.
ARG BASE=python:3.12-bookworm
ARG OTHER=node:22-bookworm

FROM ${OTHER} AS other

FROM ${BASE}
USER root
COPY --from=other /usr/local/ /usr/local/
RUN ldconfig
