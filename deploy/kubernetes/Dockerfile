# From the repository's root: docker build -f deploy/kubernetes/Dockerfile -t tpagent .
FROM debian:12-slim AS build
COPY . /src
RUN /src/deploy/package deb

FROM debian:12-slim
COPY --from=build /src/dist /packages
RUN dpkg --install /packages/tpagent_*.deb
USER 65532:65532
ENTRYPOINT ["tpagent"]
