"""A scikit-learn classifier that trains a card."""

from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.errors import DataError, OptionError, listing
from scoresql.results.scores import score
from scoresql.sample.definition import Definition
from scoresql.training.spec import SpecLike
from scoresql.training.train import train

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise OptionError(
        "The estimator needs scikit-learn. Install it with: pip install scikit-learn"
    ) from error


class ScorecardClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`, `card_` is the card. Probabilities come from its integer scores, as they do in SQL.

    The columns of an array are named x0, x1... in `spec`.
    """

    def __init__(self, spec: SpecLike = None, bad_value: Any = None) -> None:
        self.spec = spec
        self.bad_value = bad_value

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame, y = self._frame(X, reset=True), column_or_1d(y)
        added = {"y": y} | ({} if sample_weight is None else {"sample_weight": column_or_1d(sample_weight)})
        if any(len(column) != len(frame) for column in added.values()):
            raise DataError(f"X has {len(frame):,} rows. Give y and sample_weight as many.")
        classes = np.unique(y[pd.notna(y)])
        if len(classes) != 2:
            raise DataError(f"y has the values {listing(classes.tolist())}. Give it two: good and bad.")
        # Brackets keep these names apart from X's own.
        frame = frame.assign(**{f"({name})": column for name, column in added.items()})
        weight = None if sample_weight is None else "(sample_weight)"
        self.card_ = train(frame, "(y)", weight, spec=self.spec, bad_value=self.bad_value)
        self.classes_ = classes
        outcomes = Definition("(y)", card=self.card_).outcomes(dict.fromkeys(classes.tolist(), 1))
        self._bad_first = outcomes[classes.tolist()[0]]
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        bad = score(self.card_, self._frame(X, reset=False))["pd"].to_numpy(float, na_value=np.nan)
        return np.column_stack([bad, 1 - bad] if self._bad_first else [1 - bad, bad])

    def predict(self, X: Any) -> NDArray[Any]:
        chances = self.predict_proba(X)
        if np.isnan(chances).any():
            raise DataError('Some rows have no score, so no class. Set unseen = "worst" in the spec.')
        return np.asarray(self.classes_[chances.argmax(axis=1)])

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if hasattr(X, "__arrow_c_stream__") and not isinstance(X, pd.DataFrame):
            X = pa.table(X).to_pandas()
        frame = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X).infer_objects()
        validate_data(self, frame, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.shape[1])])
        return frame.set_axis(list(names), axis="columns")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
