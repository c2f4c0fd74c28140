"""Cutis outlines and measures skin lesions. It does not diagnose."""

import os

# These libraries report to their makers unless told otherwise before they load.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
# Cutis fills the cores with processes; a pool of threads in each would only spin against the others.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
