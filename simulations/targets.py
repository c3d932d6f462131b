"""The targets that the parts for latency, an answer's perplexity and groups share."""

FLOOR, MOST_FALSE, LEAST_POWER = 0.93, 0.065, 0.8


def missed(shares, figures, slack):
    """Of the coverage of these figures, false verdicts, and power beside the textbook's."""
    faults = [f"{f} covers {shares[f]:.1%}" for f in figures if shares[f] < FLOOR - slack]
    if shares["false_verdicts"] > MOST_FALSE + slack:
        faults.append(f"{shares['false_verdicts']:.1%} false verdicts")
    if shares["power"] < LEAST_POWER * shares["textbook_power"] - slack:
        faults.append(f"power is {shares['power']:.0%}, for {shares['textbook_power']:.0%}")
    return faults
