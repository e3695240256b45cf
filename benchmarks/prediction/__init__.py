"""How well `utility = "prediction"` does its job. docs/evaluation/prediction.md has the figures."""
