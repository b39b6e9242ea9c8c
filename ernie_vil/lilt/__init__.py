"""LiLT: a layout stream beside a RoBERTa-shaped text model, for forms."""
