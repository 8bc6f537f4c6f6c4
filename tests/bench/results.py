"""Samples, and how they are compared and shown."""

import statistics
from dataclasses import dataclass


def interleaved(rounds, samplers):
    """Takes turns, so that the machine's moods fall on all alike."""
    samples = {name: [] for name in samplers}
    for _ in range(rounds):
        for name, sampler in samplers.items():
            samples[name].append(sampler())
    return samples


def summary(samples):
    return {"median": statistics.median(samples), "least": min(samples), "most": max(samples), "samples": samples}


def spread(samples):
    digits = 0 if statistics.median(samples) >= 20 else 2
    return "{median:,.{0}f} ({least:,.{0}f} to {most:,.{0}f})".format(digits, **summary(samples))


@dataclass
class Comparison:
    HEADINGS = ["Work", "Unit", "weir", "Against", "Its figure", "Advantage", "Target"]

    work: str
    unit: str
    weir: list
    rival_name: str
    rival: list
    target: float = None
    more_is_better: bool = False

    @property
    def advantage(self):
        """Above 1 when weir does better. Each sample is set against its rival's of the same round."""
        ratio = statistics.median(theirs / max(ours, 1e-9) for ours, theirs in zip(self.weir, self.rival))
        return 1 / ratio if self.more_is_better else ratio

    def as_json(self):
        return {"work": self.work, "unit": self.unit, "weir": summary(self.weir), "against": self.rival_name,
                "rival": summary(self.rival), "advantage": self.advantage, "target": self.target}

    def as_row(self):
        goal = f"{self.target:.2f}{'' if self.advantage >= self.target else ', missed'}" if self.target else ""
        return [self.work, self.unit, spread(self.weir), self.rival_name, spread(self.rival),
                f"{self.advantage:.2f}", goal]


@dataclass
class Figure:
    HEADINGS = ["Work", "Unit", "weir", "Target"]

    work: str
    unit: str
    weir: list
    at_most: float = None

    def as_json(self):
        return {"work": self.work, "unit": self.unit, "weir": summary(self.weir), "at_most": self.at_most}

    def as_row(self):
        goal = f"under {self.at_most:g}{'' if max(self.weir) < self.at_most else ', missed'}" if self.at_most else ""
        return [self.work, self.unit, spread(self.weir), goal]


def table(results):
    """Of results of one kind."""
    headings = results[0].HEADINGS
    rows = [headings, ["---"] * len(headings), *(each.as_row() for each in results)]
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)
