"""Table 2's baselines, each in the place of SCFA's conversation encoder."""
