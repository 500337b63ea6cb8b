"""The building blocks from which each model declares what its file holds.

A codec turns one kind of value into plain data, and checks it on the way back. An array's axes
have names, and all axes of one name must have one length. So a file whose parts do not fit
together is refused when it is opened. `str(codec)` is its entry in the manual.
"""

from kernspace.persistence.codecs.base import Choice, Codec, Either, ReadContext, StateError
from kernspace.persistence.codecs.containers import At, Converted, Fields, ListOf, Record, Tuple
from kernspace.persistence.codecs.values import (
    COUNT,
    FLAG,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    REAL,
    SEED,
    Booleans,
    Floats,
    Function,
    Integer,
    Integers,
    Labels,
    Number,
    Parameters,
)

__all__ = [
    "COUNT",
    "FLAG",
    "FRACTION",
    "NON_NEGATIVE",
    "POSITIVE",
    "POSITIVE_COUNT",
    "REAL",
    "SEED",
    "At",
    "Booleans",
    "Choice",
    "Codec",
    "Converted",
    "Either",
    "Fields",
    "Floats",
    "Function",
    "Integer",
    "Integers",
    "Labels",
    "ListOf",
    "Number",
    "Parameters",
    "ReadContext",
    "Record",
    "StateError",
    "Tuple",
]
