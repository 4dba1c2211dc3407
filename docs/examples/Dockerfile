# The image for daemonset.yaml. NOT RUN: it has never been built. From the top of the source:
#   docker build -f docs/examples/Dockerfile -t smolder .
FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /source
RUN make -C /source clean && make -C /source deb

FROM debian:12-slim
COPY --from=build /source/build/smolder_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates systemd-standalone-sysusers /tmp/smolder_*.deb \
    && rm -rf /tmp/smolder_*.deb /var/lib/apt/lists/*

# It starts as root, and becomes the user smolder before it answers anyone.
ENTRYPOINT ["smolderd"]
CMD ["--config", "/etc/smolder/smolderd.json"]
