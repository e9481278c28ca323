FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --profile dist --locked && cp target/dist/rollcall /usr/local/bin/

# The binary, the libraries that it links, and the CAs for tls:// upstreams.
FROM build AS files
RUN mkdir -p /image/etc /image/usr/local/bin /image/var/lib/rollcall \
    && strip -o /image/usr/local/bin/rollcall /usr/local/bin/rollcall \
    && ldd /usr/local/bin/rollcall | grep -o '/[^ ]*' | xargs cp --parents -L -t /image \
    && cp --parents /etc/ssl/certs/ca-certificates.crt /image \
    && echo 'hosts: files dns' > /image/etc/nsswitch.conf \
    && chown 65532:65532 /image/var/lib/rollcall \
    && for name in dns-controller kube-discovery peer-finder; do \
         ln -s /usr/local/bin/rollcall "/image/$name"; \
       done

FROM scratch
COPY --from=files /image /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["rollcall"]
CMD ["--help"]
