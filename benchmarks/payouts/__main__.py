"""Print the tables of docs/evaluation/payouts.md: python -m benchmarks.payouts [NAME...]"""

import sys

from threadpoolctl import threadpool_limits

from benchmarks.payouts.cheating import copies, flips, made_up
from benchmarks.payouts.steadiness import full, small, variances

PARTS = {part.__name__: part for part in (small, full, variances, flips, copies, made_up)}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"No benchmark is called {min(unknown)}. Choose from {', '.join(PARTS)}.")
with threadpool_limits(1):
    for name in sys.argv[1:] or PARTS:
        print(f"\n{name}\n", flush=True)
        PARTS[name]()
