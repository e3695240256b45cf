"""Every target, each as a ratio within one run: python -m benchmarks [NAME...]

Run it from the repository's root on a quiet machine. The exit status is 1 if a benchmark could not
run; a missed target is only reported.
"""

import os
import subprocess
import sys
import traceback

from benchmarks.speed.cluster import cluster
from benchmarks.speed.served import coordinator, grams, large
from benchmarks.speed.simulations import crowd, embeddings, page, private, simulate, start, trusted
from benchmarks.speed.sources import formats, postgres

WHOLE = (private, crowd, large, cluster, simulate, trusted, embeddings, page, start)
BENCHMARKS = {work.__name__: work for work in (*WHOLE, coordinator, grams, formats, postgres)}
# Named here because importing them would load NumPy, whose memory every child would then report.
VALUATION = ("exact", "dealt", "auto", "threads", "memory", "thousand", "sampled")


def ran(name: str) -> bool:
    if name in VALUATION:
        # These compare processor times, which idle threads would swell.
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "benchmarks.speed.valuation", name]
        return subprocess.run(command, env=one_thread).returncode == 0
    try:
        BENCHMARKS[name]()
    except (OSError, RuntimeError):
        traceback.print_exc()
        return False
    return True


def main(names: list[str]) -> None:
    known = [*BENCHMARKS, *VALUATION]
    if unknown := set(names) - set(known):
        sys.exit(f"No benchmark is called {min(unknown)}. Choose from {', '.join(known)}.")
    if failed := [name for name in names or known if not ran(name)]:
        sys.exit(f"Could not run: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
