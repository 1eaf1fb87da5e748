"""Speed and memory, each beside a peer on the same cores in one run. docs/performance.md has the figures."""
