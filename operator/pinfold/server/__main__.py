"""`python -m pinfold.server FILE` writes the OpenAPI document."""

import sys
from pathlib import Path

from pinfold.server.app import document

if __name__ == "__main__":
    Path(sys.argv[1]).write_text(document())
