"""Files that outlive a process: the cache, object stores and the Hugging Face hub."""
