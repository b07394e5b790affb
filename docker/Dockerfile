# From the top of the checkout: docker build -f docker/Dockerfile -t afl-shim .
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim

# It needs a C compiler, for the JavaScript engine and for AFL++.
FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# Cargo goes by file times, and the cache may come from another checkout: hence `touch`.
# `cargo xtask afl` pins AFL++ by version and checksum.
RUN --mount=type=cache,id=afl-shim-registry,target=/usr/local/cargo/registry \
    --mount=type=cache,id=afl-shim-target,target=/src/target \
    find . -path ./target -prune -o -type f -exec touch {} + \
    && cargo build --release --locked --bin afl-shim --bin wasm-server \
    && afl=$(cargo xtask afl) \
    && install -D --strip -t /programs target/release/afl-shim target/release/wasm-server \
        "$afl/afl-fuzz" "$afl/afl-showmap" "$afl/afl-tmin" "$afl/afl-analyze"

FROM ${RUNTIME_IMAGE}
RUN useradd --uid 1000 --user-group --no-create-home fuzz \
    && install -d -o fuzz -g fuzz /out /wasm
COPY --from=build /programs/ /usr/local/bin/
COPY docker/entrypoint.sh /usr/local/bin/entrypoint
WORKDIR /
# There is no USER line: the entrypoint first learns who owns /out, and then gives up root.
ENTRYPOINT ["/usr/local/bin/entrypoint"]
