#!/bin/bash
# The nightly copy of the file server.
set -eu
. etc/storage.conf
echo "copying /srv/files to $SNAPSHOT_TARGET"
