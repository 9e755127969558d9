"""nearkin against its peers. Run a benchmark as `python -m benchmarks.NAME` from the root of the repository."""

import os
from pathlib import Path

# The OpenBLAS in FAISS's wheel does not know recent processors, and would fall back to SSE at a fraction of its speed.
_FLAGS = Path("/proc/cpuinfo").read_text().split()
if "avx512f" in _FLAGS and os.environ.get("NEARKIN_ISA") not in ("avx2", "avx-vnni"):
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
elif "avx2" in _FLAGS:
    os.environ["OPENBLAS_CORETYPE"] = "Haswell"
