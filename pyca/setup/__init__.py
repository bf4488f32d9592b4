"""Getting started: `init` with its starter config, systemd unit and 2019 conversion, and `doctor`."""
