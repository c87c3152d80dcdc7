"""Parsers for the forms that come both as files and as messages. None of them imports polars.

Each yields one entry per reading. A reading's subject is "" where the form names nobody, and its
time has no zone where the form gives none: the caller settles both. The same holds for the `fault`
of an error, which says whose reading was lost.
"""
