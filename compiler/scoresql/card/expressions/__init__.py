"""The language of exclusions, derived features, segments, rules and outputs.

`parsing` admits a closed list of SQL, `checking` turns it into a typed tree, and `scope` says what its names
stand for. Python and SQL each evaluate that tree, so no text of the user's ever reaches a database.
"""
