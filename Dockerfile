FROM debian:12 AS build
WORKDIR /src
# The tools come first, so that their layer outlasts a change of the source.
COPY scripts scripts
RUN scripts/setup package
COPY . .
RUN scripts/package

FROM debian:12-slim
# The chart runs its pods as this user.
RUN groupadd --gid 10001 tamp && useradd --uid 10001 --gid tamp --home-dir /var/lib/tamp --shell /usr/sbin/nologin tamp
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update && apt-get install -y --no-install-recommends /packages/tamp_*.deb && rm -rf /var/lib/apt/lists/*
USER 10001:10001
EXPOSE 9000 9514
ENTRYPOINT ["tamp"]
CMD ["--help"]
