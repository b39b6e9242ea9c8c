"""Tasks over a table of photos, texts and labels: `classify`, and those that users write."""
