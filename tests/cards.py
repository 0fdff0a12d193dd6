"""Cards for tests: small ones written by hand, and random ones with awkward names and values."""

import math
from itertools import pairwise

from hypothesis import strategies as st

from scoresql.card import Band, Bin, Card, Feature, Policy, Reasons, Scale


def ranges(name, cuts, points, missing=None, special=None, unseen=0, **settings):
    ends = pairwise([None, *cuts, None])
    bins = [Bin(kind="range", lower=a, upper=b, points=p) for (a, b), p in zip(ends, points, strict=True)]
    return Feature(name=name, type="number", bins=bins + _other_bins(missing, special, unseen), **settings)


def categories(name, groups, missing=None, special=None, unseen=0, type="text", other=None, **settings):
    """`groups` maps a value, or a tuple of them, to points."""
    bins = [
        Bin(kind="category", values=v if isinstance(v, tuple) else (v,), points=p) for v, p in groups.items()
    ]
    bins += [] if other is None else [Bin(kind="other", points=other)]
    return Feature(name=name, type=type, bins=bins + _other_bins(missing, special, unseen), **settings)


def _other_bins(missing, special, unseen):
    bins = [Bin(kind="special", values=(code,), points=points) for code, points in (special or {}).items()]
    bins += [] if missing is None else [Bin(kind="missing", points=missing)]
    return [*bins, Bin(kind="unseen", points=unseen)]


def card_of(*features, **settings):
    return Card(features=features, **settings)


LOANS = card_of(
    ranges("age", [25, 35], [-20, 5, 30], missing=-7, special={-9: -13}, baseline=10),
    ranges("ratio", [0.1], [12, -15], baseline=2),
    categories("home", {"own": 14, ("rent", "it's"): -9}, missing=-3, unseen=1, baseline=4),
    base_points=600,
    scale=Scale(),
)

AWKWARD_TEXT = [
    *["a", "A", "a ", " a", "", " ", "01", "1", "1.0", "NA", "NULL", "é", "e\u0301", "ß", "ss", "贷款", "🙂"],
    *[
        "Kin",
        "KIN",
        "\u212ain",
        "K\u0130N",
        "\u00a0kin",
        "kin\t",
        "\u2003kin",
        "É",
        "Y",
        "no",
        "\\N",
        "R&D",
        "<% x %>",
    ],
    *[
        "it's",
        '"q"',
        "a\\b",
        "\\",
        "\\'",
        "a\nb",
        "a\r\nb",
        "\t",
        "100%",
        "%s",
        ":x",
        "?",
        "$1",
        "$$",
        "${x}",
    ],
    *[
        "{{ 1 + 1 }}",
        "{% endraw %}",
        "{# c #}",
        "{0}",
        "--",
        "/*",
        "*/",
        ";",
        "a,b",
        "\\.",
        "__SQLGLOT__LB__",
    ],
]
AWKWARD_NAMES = [
    *[
        "age",
        "order",
        "user",
        "current_date",
        "loan duration",
        "a.b",
        'say "x"',
        "it's",
        "年龄",
        "€ 1",
        "1st",
    ],
    *["score", "pd", "total", "src", "kept_1", "age_points", "age_is_long", "card_inputs", "rank_1", "key_1"],
    *["Mixed", "x-y", "100%", "{{ x }}", "{0}", "a--b", "a/*b", "$1", "a`b", "n" * 62, "é" * 30],
]
EDGE_NUMBERS = [
    0,
    1,
    -1,
    -9,
    25,
    30,
    0.1,
    0.3,
    0.30000000000000004,
    0.024,
    0.7,
    0.699999999,
    0.10000000149011612,
    1e-7,
    1234.56,
    2**24,
    2**24 + 1,
    2**53,
    1e15,
    1e22,
]


def cut_values():
    floats = st.floats(allow_nan=False, allow_infinity=False)
    return (
        st.sampled_from(EDGE_NUMBERS).map(float)
        | st.integers(-50, 50).map(float)
        | st.floats(-1e6, 1e6)
        | floats
    )


@st.composite
def features(draw, name, points, texts=AWKWARD_TEXT):
    shape = draw(st.sampled_from(["ranges", "ranges", "whole", "codes", "text", "text", "boolean"]))
    type = {"text": "text", "boolean": "boolean"}.get(shape, "number")
    pool = {
        "whole": st.integers(-20, 20).map(float),
        "text": st.sampled_from(texts),
        "boolean": st.booleans(),
    }.get(shape, cut_values())
    values = draw(
        st.lists(pool, unique=True, max_size={"ranges": 3, "whole": 3, "boolean": 2}.get(shape, 24))
    )
    shapes = []
    if shape in ("ranges", "whole"):
        cuts = sorted(draw(st.lists(pool, unique=True, max_size=9)))
        shapes += [{"kind": "range", "lower": a, "upper": b} for a, b in pairwise([None, *cuts, None])]
    groups = draw(st.integers(1, 4))
    for group in filter(None, (values[i::groups] for i in range(groups))):
        special = shape in ("ranges", "whole") or draw(st.integers(0, 5)) == 0
        shapes.append({"kind": "special" if special else "category", "values": group})
    if shape not in ("ranges", "whole") and draw(st.integers(0, 2)) == 0:
        shapes.append({"kind": "other"})
    shapes += [{"kind": "missing"}] * draw(st.integers(0, 1))
    codes = st.sampled_from([None, None, None, "R1", "R2", texts[-1]])
    per_bin = codes if draw(st.integers(0, 3)) == 0 else st.none()
    counts = st.integers(0, 1000)
    bins = [Bin(**each, points=draw(points), count=draw(counts), reason=draw(per_bin)) for each in shapes]
    unseen_points = None if draw(st.integers(0, 9)) == 0 else draw(points)
    unseen_code = draw(st.sampled_from([None, None, f"{name} unseen", f"{name} unseen", "R1"]))
    bins.append(Bin(kind="unseen", points=unseen_points, reason=unseen_code))
    return Feature(
        name=name,
        type=type,
        bins=bins,
        match=draw(st.sampled_from(["exact", "normalised"])) if type == "text" else "exact",
        closed=draw(st.sampled_from(["left", "left", "right"])),
        whole=shape == "whole" or draw(st.booleans()),
        reason=draw(codes),
        baseline=draw(points),
    )


@st.composite
def cards(draw, names=AWKWARD_NAMES, texts=AWKWARD_TEXT):
    decimals = draw(st.sampled_from([0, 0, 0, 1, 2, 6]))
    reach = draw(st.sampled_from([3, 100, 100, 3_000])) * 10**decimals
    points = st.integers(-reach, reach).map(lambda units: units / 10**decimals)
    chosen = draw(st.lists(st.sampled_from(names), min_size=1, max_size=6, unique=True))
    policy = None
    if draw(st.booleans()):
        lowers = [*sorted(draw(st.lists(points, unique=True, max_size=3)), reverse=True), None]
        values = {
            "limit": st.integers(0, 10**10),
            "rate": st.floats(0, 1),
            "tier": st.sampled_from(texts),
            "auto": st.booleans(),
        }
        extra = st.fixed_dictionaries({}, optional=values)
        policy = Policy(
            bands=[
                Band(name=f"band's {n}", lower=lower, values=draw(extra)) for n, lower in enumerate(lowers)
            ]
        )
    return Card(
        features=[draw(features(name, points, texts)) for name in chosen],
        decimals=decimals,
        base_points=draw(points),
        scale=draw(st.sampled_from([None, Scale(points=0, pdo=reach / 10**decimals)])),
        policy=policy,
        reasons=Reasons(wording=draw(st.sampled_from([{}, {"R1": "Income isn't enough"}]))),
    )


def neighbours(value):
    return [math.nextafter(value, -math.inf), value, math.nextafter(value, math.inf)]
