"""Every service needs a port of its own."""

import re
import sys
from pathlib import Path

taken = {}
for file in sorted(Path("services").glob("*/service.yaml")):
    port = re.search(r"^port: (\d+)$", file.read_text(), re.M)[1]
    if port in taken:
        sys.exit(f"{taken[port]} and {file} both use port {port}")
    taken[port] = file
print(f"{len(taken)} services, no clash")
