"""Speed and cost, as ratios taken within one run. Run `python -m benchmarks [NAME...]` from the checkout."""
