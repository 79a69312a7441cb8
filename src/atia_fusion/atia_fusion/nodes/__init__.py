"""The fusion node."""

import os

# Read when NumPy is imported. The engine's matrices are small, and a second thread spins on a whole core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
