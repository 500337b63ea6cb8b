"""Everyday tables as raw data frames, their folds, and scikit-learn's models for them."""

import numpy as np
import pandas as pd
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

# In alphabetical order, the tables go to the two halves by turns.
CLASSES = {
    "tuning": ["adult", "ecoli", "hypothyroid", "mammography", "segment", "titanic"],
    "held out": ["coffee", "german", "ionosphere", "phoneme", "soybean"],
}
NUMBERS = {"tuning": ["abalone", "energy", "kin8nm"], "held out": ["concrete", "housing", "mpg"]}


def table(data, name):
    """The columns and the target. Text columns are categorical, as HistGradientBoosting needs."""
    if name == "concrete":
        frame = pd.read_csv(data / "concrete" / "concrete.csv")
        return frame.drop(columns="strength"), frame["strength"].to_numpy()
    frame = pd.read_csv(data / "tables" / f"{name}.csv.gz")
    target = frame.pop("target").to_numpy()
    text = frame.select_dtypes(exclude="number").columns
    return frame.astype(dict.fromkeys(text, "category")), target


def folds(X, y):
    """(X, y, X_test, y_test) for four random folds; only the first one above 10,000 rows."""
    order = np.random.default_rng(0).permutation(len(y))
    for fold in range(1 if len(y) > 10_000 else 4):
        train, test = np.delete(order, np.s_[fold::4]), order[fold::4]
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def boosting(has_classes):
    kind = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
    return kind(random_state=0)


def svm(has_classes, **parameters):
    """With medians for missing numbers, a scaler, and one-hot columns."""
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    if has_classes:
        return make_pipeline(columns, SVC(**parameters))
    scaled = TransformedTargetRegressor(SVR(**parameters), transformer=StandardScaler())
    return make_pipeline(columns, scaled)


def log_losses(model, X, y):
    """Of each row. A class that the model has not seen gets a probability of 1e-6."""
    chances = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return -np.log(np.maximum(chances, 1e-6))


def air(data):
    """The hours with a reading from every sensor and the CO analyser: sensors, CO, day number."""
    frame = pd.read_csv(data / "air" / "air.csv.gz", sep=";", decimal=",", na_values=-200)
    sensors = [name for name in frame if name.startswith("PT08")] + ["T", "RH", "AH"]
    frame = frame.dropna(subset=[*sensors, "CO(GT)"])
    dates = pd.to_datetime(frame["Date"], format="%d/%m/%Y")
    days = (dates - dates.min()).dt.days.to_numpy()
    return frame[sensors].to_numpy(), frame["CO(GT)"].to_numpy(), days
