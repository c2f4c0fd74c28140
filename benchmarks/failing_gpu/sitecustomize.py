"""On the fault run's PYTHONPATH. While the file in FAILING_GPU exists, networks fail as they do without memory."""

import os
import sys

if "--billiard-fork" in sys.orig_argv:
    from pathlib import Path

    from cutis.models.runtime import OnnxRunner

    def _run(runner, inputs, real=OnnxRunner.__call__):
        if Path(os.environ["FAILING_GPU"]).exists():
            raise RuntimeError("CUDA out of memory")
        return real(runner, inputs)

    OnnxRunner.__call__ = _run
