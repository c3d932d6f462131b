"""The sizes at which several kinds of analysis warn or refuse."""

FEW_CLUSTERS = 20
"""With clusters worth fewer than so many of equal size, intervals may be too narrow."""
MOST_FITTED_SLICES = 200
"""For `rank` and `agree`, where each slice gets a leaderboard or coefficients of its own."""
MOST_PAIRED_SYSTEMS = 300
"""For comparing all pairs, whose time and output grow with the square."""
