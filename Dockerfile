FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/backstay \
    -ldflags "-s -w -X github.com/backstay/backstay/internal/cli.release=$VERSION" ./cmd/backstay

# The binary needs nothing, but probes are shell commands, and rules ask git.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home backstay \
    && install -d -o backstay -g backstay /workspace
COPY --from=build /out/backstay /usr/local/bin/backstay
USER 10001:10001
ENV HOME=/home/backstay
WORKDIR /workspace
# The record and the keys are here, and must outlive the container.
VOLUME /home/backstay
ENTRYPOINT ["backstay"]
CMD ["--help"]
