"""A model's error against the setting that governs its size or smoothness."""

from typing import Any

from matplotlib.ticker import MaxNLocator

from ruletree.export.style import INK, PALETTE
from ruletree.model.errors import RuletreeError
from ruletree.model.predictor import predictor_of
from ruletree.views.axes import new_axes

_SETTINGS = {
    "n_neighbors": "neighbours (k)",
    "bandwidth": "bandwidth",
    "bandwidth_in_sd": "bandwidth, in standard deviations of each column",
}


def plot_error(model: Any, *, ax: Any = None) -> Any:
    """The leave-one-out error against k or the bandwidth.

    Args:
        model: An estimator that was fitted with `n_neighbors="cv"` or `bandwidth="cv"`.
        ax: The matplotlib axes to draw on, which are returned.
    """
    target = predictor_of(model).target
    if not hasattr(model, "cv_results_"):
        raise RuletreeError(
            'This model kept no error curve. Fit it with n_neighbors="cv" or bandwidth="cv".'
        )
    curve, ax = model.cv_results_, new_axes(ax)
    setting, best = curve.columns[0], curve["error"].idxmin()
    ax.plot(curve[setting], curve["error"], ".-", color=PALETTE[5], label="leave-one-out")
    ax.axvline(
        curve[setting][best], color=INK, linestyle=":", label=f"least at {curve[setting][best]:.4g}"
    )
    ax.set(
        xlabel=_SETTINGS[setting], ylabel="error rate" if target.classes else "mean squared error"
    )
    if setting == "n_neighbors":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ax.set(xscale="log", ylim=(0, min(ax.get_ylim()[1], 5 * curve["error"].median()) or 1))
    ax.legend()
    return ax
