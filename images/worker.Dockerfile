# A sandbox. BASE is dependencies.Dockerfile with the harness's requirements/worker-*.txt.
ARG BASE
FROM ${BASE}
COPY worker/ /opt/pinfold/lib/python3.13/site-packages/
COPY --chmod=755 images/pinfold-worker /opt/pinfold/bin/
RUN python -m compileall -q --invalidation-mode unchecked-hash /opt/pinfold/lib/python3.13/site-packages/pinfold_worker
USER 65532:65532
CMD ["pinfold-worker"]
