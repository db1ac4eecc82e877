#!/bin/sh
# The service is neither enabled nor started: with hosts that are already set
# up, `muster adopt` must come first.
set -e
if command -v systemd-sysusers >/dev/null; then
  systemd-sysusers /usr/lib/sysusers.d/muster.conf
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  # An upgrade takes effect now. Running steps go on, and are picked up again.
  systemctl try-restart muster.service
fi
