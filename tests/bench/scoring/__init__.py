"""The parts of tests/bench/score."""
