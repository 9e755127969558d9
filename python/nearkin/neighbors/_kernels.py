"""The constants that make each kernel a density."""

from math import exp, lgamma, log, pi

from scipy.special import hyp1f1

KERNELS = ("gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine")


def log_volume(kernel: str, bandwidth: float, dimensions: int) -> float:
    """The logarithm of the integral of a kernel that is 1 at its centre."""
    d = dimensions
    ball = d / 2 * log(pi) - lgamma(d / 2 + 1) + d * log(bandwidth)
    match kernel:
        case "gaussian":
            return d / 2 * log(2 * pi) + d * log(bandwidth)
        case "exponential":
            return ball + lgamma(d + 1)
        case "epanechnikov":
            return ball + log(2 / (d + 2))
        case "linear":
            return ball - log(d + 1)
        case "cosine":
            return ball + _log_mean_cosine(d)
    return ball


def _log_mean_cosine(d: int) -> float:
    """Of cos(πr/2) over the unit ball.

    In even dimensions scikit-learn's constant leaves out a term of the integral. Its results are kept where they are
    numbers, and in multiples of 4, where they are NaN, the constant is the true one.
    """
    mean = float(hyp1f1(d, d + 1, 0.5j * pi).real)
    if d % 4 != 2:
        return log(mean)
    left_out = lgamma(d + 1) + d * log(2 / pi)
    return left_out + log(1 + mean * exp(-left_out))
