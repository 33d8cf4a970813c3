# From the project's folder: docker build -f deploy/Dockerfile -t lender-ops:0.5.0 .
FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/lender-ops \
    && /opt/lender-ops/bin/pip install --no-cache-dir --constraint constraints.txt ".[bisg,excel,postgres]"

FROM python:3.15-slim
# LightGBM needs libgomp. tini collects the processes of jobs that were killed.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp lender-ops \
    && install -d -o 10001 -g 10001 -m 700 /workspace
COPY --from=build /opt/lender-ops /opt/lender-ops
ENV PATH=/opt/lender-ops/bin:$PATH HOME=/tmp
USER 10001:10001
WORKDIR /workspace
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["tini", "--", "lender-ops"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
