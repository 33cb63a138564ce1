# From the repository's root: docker build -f deploy/Dockerfile -t buddyledger .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/buddyledger \
    && /opt/buddyledger/bin/pip install --no-cache-dir /source

FROM python:3.13-slim
# New volumes take these owners and modes. The group may write, so that the sidecar can run as
# whoever owns the files it reads. Published files come out as 0640.
RUN groupadd --gid 10001 buddyledger \
    && useradd --uid 10001 --gid 10001 --no-create-home buddyledger \
    && install -d -o 10001 -g 10001 -m 0770 /data /data/published /mirror \
    && install -d -m 0755 /home/buddyledger
COPY --from=build /opt/buddyledger /opt/buddyledger
COPY --chmod=644 deploy/probe.py /opt/probe.py
ENV PATH=/opt/buddyledger/bin:$PATH \
    HOME=/home/buddyledger \
    BUDDYLEDGER_DATA_DIR=/data
# buddyledger downloads nothing as it runs, so a lake needs DuckDB's extensions in the image.
ARG LAKE=false
RUN if [ "$LAKE" = true ]; then \
    python -c "import duckdb; duckdb.sql('INSTALL ducklake; INSTALL postgres; INSTALL httpfs')"; fi
USER 10001:10001
EXPOSE 4317 4318
HEALTHCHECK --interval=10s --timeout=10s --start-period=2m \
    CMD ["python", "/opt/probe.py", "/readyz"]
ENTRYPOINT ["buddyledger"]
CMD ["serve"]
