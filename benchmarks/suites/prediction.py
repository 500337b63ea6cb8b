"""Classification and regression of everyday tables, with no arguments, beside scikit-learn."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import tabular
from benchmarks.harness import Table, best_times, duration, speed_up, timed
from kernspace import KernelFDA, KernelRegressor, KernelSubspaceClassifier

_FOLDS = """Raw data frames in four random folds, or one for a table of over 10,000 rows. Our
constants were chosen on the tuning half, with scikit-learn's bundled sets. The margin that a smooth
kernel needs, and the widening of intervals on short tables, were chosen with both halves in
view."""
_FIRST_SCORED_DAY = 7


def geometric_mean(ratios):
    return f"{np.exp(np.mean(np.log(ratios))):.2f}"


def by_row(model, X, y, measure):
    """The mean over all test rows of what `measure(model, X_test, y_test)` gives for each."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        folds = [measure(model.fit(*x[:2]), *x[2:]) for x in tabular.folds(X, y)]
    return np.hstack(folds).mean(axis=-1)


def errors_and_losses(model, X, y):
    has_chances = hasattr(model, "predict_proba")
    losses = tabular.log_losses(model, X, y) if has_chances else np.zeros(len(y))
    return np.stack([model.predict(X) != y, losses])


def classes(data):
    table = Table(
        "Classifying everyday tables",
        f"""{_FOLDS} Boosting is `HistGradientBoostingClassifier()`, and `SVC()` has a scaler and
        one-hot columns. A ratio is the geometric mean of Fisher's error over the other's, after
        adding half a point to each. `coffee` has too few rows for either peer, so the last line
        leaves it out. Targets: 1.00 of boosting, 0.88 of SVC, and a lower log loss on 8 tables.""",
        ["table", "half", "Fisher", "subspace", "boosting", "SVC", "log loss: Fisher, boosting"],
    )
    found = {}
    for half, names in tabular.CLASSES.items():
        for name in names:
            X, y = tabular.table(data, name)
            ours = KernelFDA(), KernelSubspaceClassifier()
            models = *ours, tabular.boosting(True), tabular.svm(True)
            found[name] = np.array([by_row(x, X, y, errors_and_losses) for x in models]).T
            errors, losses = found[name]
            table.add(
                name, half, *(f"{x:.1%}" for x in errors), "{:.3f}, {:.3f}".format(*losses[::2])
            )
    groups = tabular.CLASSES | {"both": [*found], "but coffee": found.keys() - {"coffee"}}
    for half, names in groups.items():
        errors, losses = np.stack([found[name] for name in names], axis=-1)
        ratios = map(geometric_mean, (errors[0] + 0.005) / (errors[1:] + 0.005))
        wins = f"lower on {np.sum(losses[0] < losses[2])} of {len(names)}"
        table.add("**ratio**", half, "", *ratios, wins)
    return table


def squares_and_hits(model, X, y):
    has_intervals = hasattr(model, "predict_interval")
    lower, upper = model.predict_interval(X).T if has_intervals else (y, y)
    return np.stack([(model.predict(X) - y) ** 2, (lower <= y) & (y <= upper)])


def numbers(data):
    table = Table(
        "Regression on everyday tables",
        f"""{_FOLDS} The RMSE is a share of the target's standard deviation, and boosting is
        `HistGradientBoostingRegressor()`. Targets: a geometric mean of 0.85, no table above 1.1,
        and 90% intervals that cover 87% to 93% from 4,000 rows on.""",
        ["table", "half", "rows", "KernelRegressor()", "boosting", "ratio", "90% intervals cover"],
    )
    ratios = {}
    for half, names in tabular.NUMBERS.items():
        for name in names:
            X, y = tabular.table(data, name)
            models = KernelRegressor(), tabular.boosting(False)
            squares, hits = np.array([by_row(x, X, y, squares_and_hits) for x in models]).T
            ratios[name] = np.sqrt(squares[0] / squares[1])
            errors = (f"{x:.1%}" for x in np.sqrt(squares) / y.std())
            table.add(name, half, f"{len(y):,}", *errors, f"{ratios[name]:.2f}", f"{hits[0]:.1%}")
    for half, names in (tabular.NUMBERS | {"both": [*ratios]}).items():
        table.add("**mean**", half, "", "", "", geometric_mean([ratios[x] for x in names]), "")
    return table


def daily_forecasts(model, X, y, days):
    """Each day's predictions, made before the model learns that day."""
    forecasts = np.full(len(y), np.nan)
    for day in np.unique(days):
        today = days == day
        if day >= _FIRST_SCORED_DAY:
            forecasts[today] = model.predict(X[today])
        model.partial_fit(X[today], y[today])
    return forecasts


def windowed_ridge(X, y, days, n_days):
    forecasts, model = np.full(len(y), np.nan), make_pipeline(StandardScaler(), Ridge())
    for day in np.unique(days[days >= _FIRST_SCORED_DAY]):
        window = np.flatnonzero(days < day)[-24 * n_days :]
        forecasts[days == day] = model.fit(X[window], y[window]).predict(X[days == day])
    return forecasts


def soft_sensor(data):
    table = Table(
        "A soft sensor on a drifting array",
        """RMSE of CO in mg/m³, from the five gas sensors, temperature and humidity of `air`. After
        the first week, each day is predicted and then learned with `partial_fit`. The peer is
        ridge regression, refitted daily on the best of six windows from 2 to 30 days. The blend
        with a linear model was designed on this data. Target: no worse than the peer.""",
        ["model", "first half", "second half", "all"],
    )
    X, y, days = tabular.air(data)
    is_early = days < np.median(days)

    def errors(forecasts):
        squares = (forecasts - y) ** 2
        return [np.nanmean(x) ** 0.5 for x in (squares[is_early], squares[~is_early], squares)]

    peers = {n: errors(windowed_ridge(X, y, days, n)) for n in (2, 3, 5, 7, 14, 30)}
    best = min(peers, key=lambda n: peers[n][-1])
    table.add(f"ridge on {best} days", *(f"{x:.3f}" for x in peers[best]))
    for half_life in (72, 168, None):
        found = errors(daily_forecasts(KernelRegressor(half_life=half_life), X, y, days))
        table.add(f"KernelRegressor(half_life={half_life})", *(f"{x:.3f}" for x in found))
    return table


def fit_and_predict(model, X, y, X_test, _):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(X, y).predict(X_test)


def _timed_tables(data, is_wanted):
    """Each wanted table's name, whether it has classes, its first fold, and the two times."""
    for has_classes, halves in ((True, tabular.CLASSES), (False, tabular.NUMBERS)):
        for name in sorted(name for names in halves.values() for name in names):
            X, y = tabular.table(data, name)
            if is_wanted(len(y)):
                fold = next(tabular.folds(X, y))
                ours = KernelFDA() if has_classes else KernelRegressor()
                jobs = [
                    partial(fit_and_predict, x, *fold)
                    for x in (ours, tabular.boosting(has_classes))
                ]
                yield name, has_classes, fold, *best_times(*jobs, budget=0)


def time_on_short_tables(data):
    table = Table(
        "Time on tables of up to 1,000 rows",
        """To fit three quarters of the rows and predict the rest, with `KernelFDA()` or
        `KernelRegressor()`. Target: no slower than boosting, in the geometric mean.""",
        ["table", "ours", "boosting", "ours over boosting"],
    )
    ratios = []
    for name, _, _, ours, theirs in _timed_tables(data, lambda n_rows: n_rows <= 1000):
        ratios.append(ours / theirs)
        table.add(name, duration(ours), duration(theirs), f"{ratios[-1]:.2f}")
    table.add("**mean**", "", "", geometric_mean(ratios))
    return table


def time_on_long_tables(data):
    table = Table(
        "Time on tables of over 10,000 rows",
        """As above. The last columns time one `SVC` or `SVR` with its defaults, once, and take a
        search as 12 such fits, with no folds and none of the slower settings. Targets: at most 3
        times the time of boosting, and 20x faster than the search.""",
        ["table", "ours", "boosting", "ours over boosting", "one SVM", "speed-up on 12"],
    )
    ratios, gains = [], []
    for name, has_classes, fold, ours, theirs in _timed_tables(data, lambda n: n > 10_000):
        svm = timed(partial(fit_and_predict, tabular.svm(has_classes), *fold))[0]
        ratios.append(ours / theirs)
        gains.append(12 * svm / ours)
        times = duration(ours), duration(theirs), f"{ratios[-1]:.2f}", duration(svm)
        table.add(name, *times, speed_up(12 * svm, ours))
    table.add(
        "**mean**", "", "", geometric_mean(ratios), "", f"{float(geometric_mean(gains)):.1f}x"
    )
    return table


def million_rows(_):
    table = Table(
        "A million rows",
        """Friedman's first function of 20 columns, five of which matter, with noise of 1; for
        Fisher, whether it is above its median. Memory is the peak beyond the input. The
        first fit also loads the compiled loops. Targets: linear time, and under 300 MB.""",
        ["model", "rows", "R² or accuracy", "time to fit", "memory"],
    )
    X, y = make_friedman1(1_010_000, 20, noise=1, random_state=0)
    for model, truth in ((KernelRegressor(), y), (KernelFDA(), y > np.median(y))):
        for n_rows in (100_000, 1_000_000):
            tracemalloc.start()
            seconds = timed(partial(model.fit, X[:n_rows], truth[:n_rows]))[0]
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            score = f"{model.score(X[-10_000:], truth[-10_000:]):.3f}"
            table.add(model, f"{n_rows:,}", score, duration(seconds), f"{peak / 1e6:.0f} MB")
    return table


TABLES = [classes, numbers, soft_sensor, time_on_short_tables, time_on_long_tables, million_rows]
