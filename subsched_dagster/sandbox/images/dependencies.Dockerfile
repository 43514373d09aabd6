# The sandbox, plus what `verification.setup` downloaded for the operator's own commit. Each task starts from a copy.
ARG BASE
FROM ${BASE}
COPY downloads /opt/subsched/downloads
