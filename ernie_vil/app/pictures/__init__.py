"""Pictures of what a model sees and does: boxes, masks and attention."""
