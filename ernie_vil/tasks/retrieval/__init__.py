"""Image-text retrieval: fine-tuning, all-pairs evaluation and hard negatives."""
