#!/bin/bash
# Drops old snapshots.
set -eu
. etc/retention.conf
echo "dropping snapshots older than $KEEP_DAYS days"
