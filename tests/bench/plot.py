"""Draws weir's advantage in each comparison, beside its target."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter


def draw(comparisons, path):
    figure = Figure(figsize=(10, 1 + 0.27 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    rows = range(len(comparisons))
    advantages = [each.advantage for each in comparisons]
    axes.barh(rows, [advantage - 1 for advantage in advantages], left=1,
              color=["#2b7bba" if each.advantage >= each.target else "#e08a1e" for each in comparisons])
    axes.scatter([each.target for each in comparisons], rows, marker="|", color="black", s=120, zorder=3)
    for row, each in enumerate(comparisons):
        axes.text(max(each.advantage, each.target, 1) * 1.07, row, f"{each.advantage:.2f}", va="center", size=8)
    axes.set_yticks(rows, [f"{each.work}, against {each.rival_name}" for each in comparisons], size=8)
    axes.set(xscale="log", xlim=(0.4, 2 * max(advantages)), ylim=(len(comparisons) - 0.4, -0.6),
             xlabel="weir's advantage. A black mark is the target; orange misses it.")
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.axvline(1, color="grey", linewidth=0.8)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "weir"}):
        figure.savefig(path, metadata={"Date": None})
