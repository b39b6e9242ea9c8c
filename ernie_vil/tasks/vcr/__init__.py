"""Visual Commonsense Reasoning: Q->A, QA->R, both together, and pretraining on its own text."""
