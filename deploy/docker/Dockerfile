# An image that checks its own GPU stack. From the repository's root, after `make wheels`:
#
#   docker build -f deploy/docker/Dockerfile -t gpudoctor deploy/ansible/wheels
#
# Not built or run under Docker. Only its gpudoctor command is tested, on a simulated machine.
FROM python:3.12-slim

RUN --mount=type=bind,target=/wheels \
    python -m venv /opt/gpudoctor/venv \
    && /opt/gpudoctor/venv/bin/pip install --no-index --find-links /wheels gpudoctor

# Without "compute", NVIDIA's container toolkit leaves libcuda out.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

# Catches a container that loses its GPU while it runs. In your own image, add "--require", "torch".
HEALTHCHECK --interval=5m --timeout=20s \
    CMD ["/opt/gpudoctor/venv/bin/gpudoctor", "check", "--require", "gpus>=1"]

CMD ["/opt/gpudoctor/venv/bin/gpudoctor", "check"]
