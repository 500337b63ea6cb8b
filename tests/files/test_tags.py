"""The schemas are complete, and are what the manual says."""

from dataclasses import fields

import pytest

import kernspace
from docs import model_tags
from kernspace.persistence.codecs import Record
from kernspace.persistence.model_file import KINDS


def test_the_page_of_tags_is_up_to_date():
    written = model_tags.PAGE.read_text(encoding="utf-8")
    assert written == model_tags.page(), "run: python docs/model_tags.py"


def test_every_public_model_is_a_kind_of_file():
    models = [name for name in kernspace.__all__ if hasattr(getattr(kernspace, name), "save")]
    assert {getattr(kernspace, name)._schema.kind: name for name in models} == KINDS


@pytest.mark.parametrize("name", KINDS.values())
def test_no_field_of_a_model_is_left_out_of_its_file(name):
    for codec in model_tags.descendants(getattr(kernspace, name)._schema.state):
        if isinstance(codec, Record):
            assert set(codec.attributes.values()) == {x.name for x in fields(codec.cls)}, codec
