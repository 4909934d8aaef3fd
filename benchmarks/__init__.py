"""Run from the project's root, as `python -m benchmarks.<name>`. See docs/benchmarks.md."""
