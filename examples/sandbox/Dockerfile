# Your own image, with Pinfold's worker added. Build it from the root of Pinfold's checkout.
# BASE needs /bin/sh, and python3 (3.11 or later) with pip.
ARG BASE
FROM ${BASE}
USER 0

# The worker gets an environment of its own, off the PATH, so it neither sees nor changes your packages.
# The optional secret is the builder's CA bundle, for networks that inspect TLS.
COPY requirements/worker-plain.txt /opt/pinfold/requirements.txt
RUN --mount=type=secret,id=ca-bundle \
    if [ -f /run/secrets/ca-bundle ]; then export PIP_CERT=/run/secrets/ca-bundle; fi \
 && python3 -m venv --without-pip /opt/pinfold \
 && python3 -m pip --python /opt/pinfold/bin/python install --quiet --no-cache-dir --no-deps --require-hashes \
      --requirement /opt/pinfold/requirements.txt

COPY worker/pinfold_worker /opt/pinfold/src/pinfold_worker
COPY --chmod=755 images/pinfold-worker /usr/local/bin/
RUN echo /opt/pinfold/src > "$(echo /opt/pinfold/lib/python3*/site-packages)/pinfold.pth" \
 && /opt/pinfold/bin/python -m compileall -q /opt/pinfold/src
USER 65532:65532
