"""The five papers as published. Each package lists its models, functions and experiment in `__all__`."""
