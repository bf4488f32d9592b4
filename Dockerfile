# docs/guide/container.md says how to use this.
# Any base with Python 3.11 or later, its venv module and CA certificates will do.
ARG BASE=docker.io/library/python:3.11-slim-bookworm
FROM ${BASE}

# cuda12 or cuda13 adds CuPy and the CUDA libraries; the driver comes from the host.
ARG GPU=
COPY pyproject.toml README.md /src/
COPY pyca /src/pyca
RUN case "$GPU" in "" | cuda12 | cuda13) ;; *) echo "GPU must be cuda12, cuda13 or empty" >&2; exit 1 ;; esac \
    && python3 -m venv /opt/pyca \
    && /opt/pyca/bin/pip install --no-cache-dir --only-binary=:all: "/src${GPU:+[$GPU]}" \
    && rm -r /src \
    && install -d -o 1000 -g 1000 -m 700 /var/lib/pyca /var/lib/pyca-withdraw

# The state folder is /var/lib/pyca, the config /etc/pyca/pyca.toml, and the key in /run/secrets.
# There is no VOLUME: a nameless one is lost as easily as none, and would silence pyca's warning.
ENV PATH=/opt/pyca/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    XDG_STATE_HOME=/var/lib \
    CREDENTIALS_DIRECTORY=/run/secrets \
    NUMBA_CACHE_DIR=/var/lib/pyca/cache/numba \
    PYCA_WITHDRAW_DIR=/var/lib/pyca-withdraw \
    PYCA_CONTAINER=1
# The first user of most hosts, who can then keep the config and the key readable by nobody else.
USER 1000:1000
WORKDIR /
EXPOSE 8722
HEALTHCHECK --interval=30s --timeout=10s --start-period=2m --retries=2 CMD ["pyca", "health"]
ENTRYPOINT ["pyca"]
CMD ["run"]
