"""The samplers. Which of them a model gets is in `inference.METHODS`."""
