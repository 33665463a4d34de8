#!/bin/bash
# Copies the results to tape.
set -eu
source conf/archive.env
rsync -av results/ "$ARCHIVE_HOST:$ARCHIVE_PATH" > logs/archive.log 2>&1
