"""Benchmarks beside the peers. docs/benchmarks.md gives the rules and the commands."""
