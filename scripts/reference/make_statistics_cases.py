"""Paired verdicts in clusters, with statsmodels' intervals and SciPy's exact test for them.

    python make_statistics_cases.py OUT_FILE
"""

import json
import sys
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from scipy.stats import binomtest


def interval(values: np.ndarray, clusters: np.ndarray) -> list[float]:
    fit = sm.OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=False)
    return fit.conf_int()[0].tolist()


def case(rng: np.random.Generator, samples: int, screens: int) -> dict[str, object]:
    clusters = rng.integers(screens, size=samples)
    ease = rng.random(screens)[clusters]
    a, b = ((rng.random(samples) < ease + bonus).astype(int) for bonus in (0, 0.05))
    only_a, only_b = int((a > b).sum()), int((b > a).sum())
    return {"clusters": clusters.tolist(), "a": a.tolist(), "b": b.tolist(), "interval_of_a": interval(a, clusters),
            "interval_of_difference": interval(b - a, clusters), "p": binomtest(only_a, only_a + only_b).pvalue}


if __name__ == "__main__":
    generator = np.random.default_rng(5)
    cases = [case(generator, *size) for size in [(40, 7), (200, 200), (564, 251), (4000, 900)]]
    Path(sys.argv[1]).write_text("[\n" + ",\n".join(json.dumps(row, separators=(",", ":")) for row in cases) + "\n]\n")
