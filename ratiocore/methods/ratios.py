"""The methods that are one ratio for each domain."""

from ratiocore.estimators.estimator import Estimator
from ratiocore.methods.method import Method


def _wada(name: str, gamma: float) -> dict[str, Method]:
    """One of Wada's estimators and its non-robust form, both inside the Q3 + 3·IQR fence."""
    robust, plain = Estimator(gamma, tolerance=0.01), Estimator(gamma, weight="none")
    return {
        name: Method(f"Wada's robust estimator {name} (γ = {gamma:g})", robust, 30, 3.0),
        f"{name}'": Method(f"Wada's non-robust estimator {name}′ (γ = {gamma:g})", plain, 30, 3.0),
    }


METHODS = {
    "ratio": Method(
        "Wada's estimator B, guarded against gross errors, true zeros and large businesses",
        Estimator(),
        fence=3.0,
        guarded=True,
    ),
    "wada": _wada("B", 0.5)["B"],
    **_wada("A", 1.0),
    **_wada("B", 0.5),
    **_wada("C", 0.0),
    "means": Method("the ratio of means", Estimator(weight="none")),
    "median": Method("the median of y/x", Estimator(weight="none", start="median")),
    "huber": Method("Pannekoek's Huber ratio", Estimator(weight="huber", scale="mar")),
    "tukey": Method("Pannekoek's Tukey ratio", Estimator(weight="tukey", scale="mar")),
}
