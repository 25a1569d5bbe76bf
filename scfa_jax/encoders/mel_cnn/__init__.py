"""The paper's speech encoder: a CNN over log-Mel features (eq. 4)."""
