# The portal and all workers. With --build-arg EXTRAS=[gpu] it segments on CUDA, and with [train] it also runs ants.
FROM python:3.11-slim AS build
ARG EXTRAS=""
COPY . /source
RUN python -m venv /opt/cutis && /opt/cutis/bin/pip install --no-cache-dir -c /source/constraints.txt "/source${EXTRAS}"

FROM python:3.11-slim
RUN useradd --uid 10001 --home-dir /tmp cutis
COPY --from=build /opt/cutis /opt/cutis
# Only /tmp is written to, so the rest can be mounted read-only.
ENV PATH=/opt/cutis/bin:$PATH HOME=/tmp CUTIS_HOME=/tmp/cutis
USER 10001
ENTRYPOINT ["cutis"]
CMD ["web", "--host", "0.0.0.0"]
