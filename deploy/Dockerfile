# From the repository's root:  docker build -f deploy/Dockerfile -t streamens .

# numba keys its cache on the processor. Naming a baseline lets kernels that were compiled on the build
# machine be used on any other. x86-64-v3 needs AVX2; for a processor without it, pass X86_CPU=generic.
FROM python:3.11-slim-bookworm AS base-amd64
ARG X86_CPU=x86-64-v3
ENV NUMBA_CPU_NAME=$X86_CPU

FROM python:3.11-slim-bookworm AS base-arm64
ENV NUMBA_CPU_NAME=generic

FROM base-$TARGETARCH AS base
ENV NUMBA_CPU_FEATURES="" PATH=/opt/streamens/bin:$PATH

FROM base AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY streamens streamens
COPY connectors connectors
RUN python -m venv /opt/streamens && /opt/streamens/bin/pip install --no-cache-dir ".[confluent,schemas,serve]"
COPY deploy/entrypoint.sh deploy/
RUN NUMBA_CACHE_DIR=/opt/streamens/kernels /opt/streamens/bin/streamens compile \
    && chmod -R a+rX /opt/streamens/kernels \
    && install -m 755 deploy/entrypoint.sh /opt/streamens/bin/entrypoint

FROM base
# The kernel drops a signal for which PID 1 has no handler, as in the seconds before Python has started.
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/streamens /opt/streamens
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin streamens
USER 10001
ENV NUMBA_CACHE_DIR=/tmp/kernels
EXPOSE 9464
EXPOSE 8080
ENTRYPOINT ["tini", "--", "entrypoint"]
CMD ["run", "/etc/streamens/pipeline.toml"]
