"""The card's file: JSON with one bin to a line, so that a diff shows what changed."""

import json
from typing import Any

FORMAT = "scoresql-card"
VERSION = 2


def card_text(fingerprint: str, content: dict[str, Any]) -> str:
    return _text({"format": FORMAT, "version": VERSION, "fingerprint": fingerprint} | content, "") + "\n"


def _text(node: Any, margin: str) -> str:
    if isinstance(node, dict):
        children, brackets = list(node.values()), "{}"
        keys = [json.dumps(key, ensure_ascii=False) + ": " for key in node]
    elif isinstance(node, list):
        children, brackets, keys = node, "[]", [""] * len(node)
    elif isinstance(node, float) and node.is_integer() and abs(node) < 2**53:
        return str(int(node))
    else:
        return json.dumps(node, ensure_ascii=False)
    items = [key + _text(child, margin + "  ") for key, child in zip(keys, children, strict=True)]
    if not any(isinstance(child, dict) or "\n" in item for child, item in zip(children, items, strict=True)):
        return brackets[0] + ", ".join(items) + brackets[1]
    lines = ",\n".join(f"{margin}  {item}" for item in items)
    return f"{brackets[0]}\n{lines}\n{margin}{brackets[1]}"
