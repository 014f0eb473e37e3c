"""The model file, the shipped models and their costs, without PyTorch."""
