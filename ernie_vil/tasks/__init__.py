"""What the trainer trains. Each task owns its examples, loss and predictions."""
