"""One module for each command or group; each registers itself on `pyca.cli.app.app`."""
