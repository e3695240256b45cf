"""The benchmarks of docs/evaluation/performance.md."""
