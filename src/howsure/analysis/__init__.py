"""From evidence to a result: the choice of method, pairing, slices and corrections."""
