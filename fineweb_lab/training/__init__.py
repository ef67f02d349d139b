"""From token ids to a trained model."""
