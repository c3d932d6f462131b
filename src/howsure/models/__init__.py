"""The registry of back ends, and the models that they make."""
