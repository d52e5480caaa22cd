FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY app app
COPY migrations migrations
RUN python -m venv /opt/pmcal \
    && /opt/pmcal/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM python:3.11-slim
# XGBoost needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 pmcal
COPY --from=build /opt/pmcal /opt/pmcal
ENV PATH=/opt/pmcal/bin:$PATH PMCAL_HOST=0.0.0.0 PYTHONUNBUFFERED=1
USER pmcal
WORKDIR /home/pmcal
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["pmcal"]
CMD ["api"]
