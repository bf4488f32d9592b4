"""What `pyca init` writes: a starter config, a systemd unit, or the 2019 pyca's settings."""
