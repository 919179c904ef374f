FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --package helm-tools

FROM debian:bookworm-slim
# tzdata is for charts that format a date in a named zone. /root is opened so that a Docker
# config mounted at its usual place is found.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --mode=755 /root /root/.docker
COPY --from=build /src/target/release/helm-tools /usr/local/bin/
ENV DOCKER_CONFIG=/root/.docker
USER 65532:65532
EXPOSE 8012
ENTRYPOINT ["helm-tools", "-httpListenAddr=:8012"]
