FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-unknown-unknown && apt-get update && apt-get install --yes --no-install-recommends npm
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release -p mortise-host && cp target/release/mortise /usr/local/bin/

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/mortise mortise \
    && install --directory --owner mortise --group mortise --mode 700 /var/lib/mortise
COPY --from=build /usr/local/bin/mortise /usr/local/bin/
ENV MORTISE_HOME=/var/lib/mortise MORTISE_SERVER_LISTEN=0.0.0.0:3001
USER 10001
WORKDIR /var/lib/mortise
VOLUME /var/lib/mortise
EXPOSE 3001
# The port speaks HTTP or HTTPS, so both are tried. The certificate is for the public name, and is not checked.
HEALTHCHECK --interval=10s --timeout=3s CMD port=$(echo "$MORTISE_SERVER_LISTEN" | sed 's/.*://'); \
    ask() { curl --fail --silent --insecure --noproxy '*' "$1://127.0.0.1:$port/readyz"; }; \
    ask http || ask https || exit 1
ENTRYPOINT ["mortise"]
CMD ["serve"]
