# The service, with boot loaders and the tools of `ramdisk build`. See doc/how-to/cluster.md.
FROM debian:12-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY pyproject.toml README.md /src/
COPY alembic /src/alembic
COPY etc/systemd /src/etc/systemd
COPY baremetal_ha /src/baremetal_ha
RUN python3 -m venv /opt/baremetal-ha && /opt/baremetal-ha/bin/pip install --no-cache-dir /src

FROM debian:12-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 ca-certificates iproute2 qemu-utils \
        shim-signed "grub-efi-$(dpkg --print-architecture)-signed" dosfstools mtools \
        isolinux syslinux-common ipxe mmdebstrap squashfs-tools \
    && rm -r /var/lib/apt/lists/*
COPY --from=build /opt/baremetal-ha /opt/baremetal-ha
# `setup --root /site` writes the configuration into that volume.
RUN useradd --system --uid 6385 --user-group --home-dir /var/lib/baremetal-ha baremetal-ha \
    && install -d -m 700 -o baremetal-ha -g baremetal-ha /var/lib/baremetal-ha /site \
    && ln -s /site/etc/baremetal-ha /etc/baremetal-ha \
    && /opt/baremetal-ha/bin/python -m baremetal_ha.cli.setup.loaders
ENV PATH=/opt/baremetal-ha/bin:$PATH XDG_STATE_HOME=/var/lib
USER baremetal-ha
VOLUME /var/lib/baremetal-ha
EXPOSE 6385 6386 15868
CMD ["baremetal-ha", "serve"]
