# scripts/container-image gathers the files, and builds this. See docs/container.md.
FROM scratch
COPY system/ /
COPY --chown=65532:65532 settings/ /etc/bloomgate/
COPY --chown=65532:65532 state/ /var/lib/bloomgate/

USER 65532:65532
# Commands index a list in the temporary folder, and the root may be read-only.
ENV PATH=/usr/bin TMPDIR=/var/lib/bloomgate
VOLUME /etc/bloomgate /var/lib/bloomgate
EXPOSE 8895 8896 8897
ENTRYPOINT ["bloomgate"]
CMD ["run"]
