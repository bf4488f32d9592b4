# docs/guide/container.md says how to use this.
name: pyca  # so that the volume keeps its name if this folder is renamed

x-pyca: &pyca
  build:
    context: .
    args:
      GPU: ""  # cuda12 or cuda13
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    core: 0  # a core dump would hold the key
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }
  volumes:
    # The folder, not the file: an editor replaces the file, and the container would keep the old one.
    - ./plan:/etc/pyca:ro
    # The dashboard only reads, but SQLite makes files beside a ledger to read it.
    - state:/var/lib/pyca
    - withdrawals:/var/lib/pyca-withdraw:ro

services:
  daemon:
    <<: *pyca
    command: [run]
    secrets: [api_key, api_secret]
    stop_grace_period: 90s  # for a request that is under way, and the last alerts

  dashboard:
    <<: *pyca
    command: [dashboard, --host, 0.0.0.0]
    depends_on: [daemon]
    secrets: [dashboard_password]
    environment:
      PYCA_DASHBOARD_PASSWORD_FILE: /run/secrets/dashboard_password
    ports: ["127.0.0.1:8722:8722"]  # "8722:8722" opens it to your network
    healthcheck:
      disable: true  # the image's check is of the daemon

  # Off unless you ask for it: docs/guide/withdrawals.md. It alone gets the key that can send coins.
  withdraw:
    <<: *pyca
    profiles: [withdraw]
    command: [withdraw, --every, 1h]
    secrets: [withdraw_key, withdraw_secret]
    volumes:
      - ./plan:/etc/pyca:ro
      - withdrawals:/var/lib/pyca-withdraw
    stop_grace_period: 90s  # a stop waits for the pass to end
    healthcheck:
      disable: true

volumes:
  state:
  withdrawals:

secrets:
  api_key: { file: ./secrets/api_key }
  api_secret: { file: ./secrets/api_secret }
  withdraw_key: { file: ./secrets/withdraw_key }
  withdraw_secret: { file: ./secrets/withdraw_secret }
  dashboard_password: { file: ./secrets/dashboard_password }
