"""The benchmarks that `tools/benchmark.py` runs, a module each."""
