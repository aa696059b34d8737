# From the repository's root: docker build -f examples/console/Dockerfile -t fission-console:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p fission-console

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/fission-console /usr/local/bin/fission-console
EXPOSE 8090
ENTRYPOINT ["/usr/local/bin/fission-console"]
CMD ["--cluster", "--listen=0.0.0.0"]
