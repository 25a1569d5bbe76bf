"""Training on Cloud TPUs from a laptop, with the standard library and gcloud."""
