"""From files to packed batches: tokens, region features and masks."""
