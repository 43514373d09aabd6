# Stands in for the official Python, Node and Debian images where none can be pulled.
FROM subsched-test-debian
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8

# The machine's authorities and the throw-away one. The first copy survives `update-ca-certificates`.
COPY trusted.crt /usr/local/share/ca-certificates/trusted.crt
COPY trusted.crt /etc/ssl/certs/ca-certificates.crt
ARG TRUSTED=/usr/local/share/ca-certificates/trusted.crt
ENV SSL_CERT_FILE=$TRUSTED PIP_CERT=$TRUSTED REQUESTS_CA_BUNDLE=$TRUSTED \
    NODE_EXTRA_CA_CERTS=$TRUSTED CODEX_CA_CERTIFICATE=$TRUSTED

# As in the official image, pip may install outside a virtual environment.
RUN echo force-unsafe-io > /etc/dpkg/dpkg.cfg.d/unsafe-io \
    && printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        python3 python-is-python3 python3-pip python3-venv nodejs npm \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* /usr/lib/python3*/EXTERNALLY-MANAGED
CMD ["bash"]
