"""`agree`: how far raters agree, by kappa and alpha."""
