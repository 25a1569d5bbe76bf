"""A BERT-family text encoder that is fine-tuned on whole dialogues."""
