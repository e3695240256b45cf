"""Print the tables of docs/evaluation/prediction.md: python -m benchmarks.prediction [NAME...]"""

import sys

from threadpoolctl import threadpool_limits

from benchmarks.prediction import (
    agreement,
    buyers,
    cheating,
    discrete,
    embeddings,
    errors,
    prices,
    private,
    speed,
)

PARTS = {
    part.__name__.rpartition(".")[2]: part.main
    for part in (agreement, buyers, prices, cheating, errors, discrete, embeddings, private, speed)
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"No benchmark is called {min(unknown)}. Choose from {', '.join(PARTS)}.")
with threadpool_limits(1):
    for name in sys.argv[1:] or PARTS:
        print(f"\n{name}\n", flush=True)
        PARTS[name]()
