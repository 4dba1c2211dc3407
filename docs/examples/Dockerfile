# The image for daemonset.yaml. NOT RUN: this image has never been built.
# To build it, run this in the root of the source tree:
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

# smolderd starts as root, and switches to the user smolder before it serves any request.
ENTRYPOINT ["smolderd"]
CMD ["--config", "/etc/smolder/smolderd.json"]
