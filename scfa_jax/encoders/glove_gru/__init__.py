"""The paper's text encoder: word vectors and a BiGRU (eq. 1-3)."""
