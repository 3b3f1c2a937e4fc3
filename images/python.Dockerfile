# What all of Pinfold's images stand on.
ARG BASE=docker.io/library/debian:trixie-slim
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates git python3 python3-pip \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv --without-pip /opt/pinfold
ENV PATH=/opt/pinfold/bin:/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8
