# From the repository's root: docker build --file deploy/Dockerfile --tag dface .
FROM python:3.15-slim AS build
RUN python -m venv /opt/dface
COPY . /source
RUN /opt/dface/bin/pip install --no-cache-dir --constraint /source/requirements-dev.txt "/source[s3]"

FROM python:3.15-slim
COPY --from=build /opt/dface /opt/dface
RUN useradd --uid 1000 --home-dir /tmp --no-create-home dface
# Numba compiles for the processor that it finds, so its cache is made where the container runs.
ENV PATH=/opt/dface/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
# A number, since Kubernetes can't tell that a name is not root's.
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["dface"]
CMD ["--help"]
