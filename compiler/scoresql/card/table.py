"""The points table as a DataFrame."""

import math
from collections.abc import Sequence

import pandas as pd

from scoresql.card.feature import Feature
from scoresql.card.scale import Scale


def points_table(features: Sequence[Feature], decimals: int, scale: Scale | None) -> pd.DataFrame:
    rows = []
    for feature in features:
        iv = feature.iv
        for bin in feature.bins:
            lower, upper = (-math.inf, math.inf) if bin.kind == "range" else (None, None)
            classic = None
            if scale and feature.coefficient is not None and bin.woe is not None:
                classic = scale.factor * feature.coefficient * bin.woe
            rows.append(
                {
                    **({"segment": feature.segment} if feature.segment else {}),
                    "feature": feature.name,
                    "kind": bin.kind,
                    "bin": feature.label(bin),
                    "lower": lower if bin.lower is None else bin.lower,
                    "upper": upper if bin.upper is None else bin.upper,
                    "values": list(bin.values),
                    "count": bin.count,
                    "bads": bin.bads,
                    "share": feature.share(bin),
                    "bad_rate": bin.bad_rate,
                    "woe": bin.woe,
                    "iv": iv,
                    "coefficient": feature.coefficient,
                    "woe_points": classic,
                    "points": bin.points,
                    "reason": feature.reason_code(bin),
                }
            )
    table = pd.DataFrame(rows)
    numbers = table.columns.difference(["segment", "feature", "kind", "bin", "values", "reason"])
    table[numbers] = table[numbers].astype(float)
    for column in ["count", "bads", *([] if decimals else ["points"])]:
        if (table[column] % 1 == 0).all():
            table[column] = table[column].astype("int64")
    return table
