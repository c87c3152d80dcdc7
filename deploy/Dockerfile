# From the repository's root: docker build -f deploy/Dockerfile -t vitalmend .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
COPY agent agent
COPY models models
COPY stream stream
COPY training training
# Faust has no wheel for 64-bit Arm. NO_CYTHON builds it there without a compiler.
RUN python -m venv /opt/vitalmend \
    && NO_CYTHON=1 /opt/vitalmend/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/vitalmend /opt/vitalmend
RUN useradd --uid 10001 --user-group --no-create-home vitalmend \
    && install -d -m 700 -o 10001 -g 10001 /var/lib/vitalmend
USER 10001:10001
ENV PATH=/opt/vitalmend/bin:$PATH VITALMEND_DEVICE=cpu VITALMEND_WEB_PORT=6066
EXPOSE 6066
ENTRYPOINT ["vitalmend"]
CMD ["run"]
