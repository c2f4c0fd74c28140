"""`python -m cutis_workers QUEUE PROCESSES`, which `cutis worker` becomes."""

import sys

from cutis_workers.app import run

if __name__ == "__main__":
    run(sys.argv[1], int(sys.argv[2]))
