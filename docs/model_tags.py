"""Write `model-tags.md` from the schemas that the models declare."""

from pathlib import Path

import kernspace
from kernspace.persistence.codecs import Either, Record
from kernspace.persistence.core_schema import ESTIMATOR
from kernspace.persistence.model_file import KINDS

PAGE = Path(__file__).with_name("model-tags.md")
INTRODUCTION = """\
# Tags of model files

What the `state` of each kind of [model file](model-files.md) holds. An array is listed with its
axes, and axes of one name have one length. A record is a JSON object whose `type` is its name here.
"""


def descendants(codec):
    yield codec
    for child in codec.children:
        yield from descendants(child)


def tags(codecs):
    return "; ".join(f"`{tag}`: {codec}" for tag, codec in codecs.items()) or "none"


def page():
    schemas = {name: getattr(kernspace, name)._schema for name in KINDS.values()}
    used = [codec for schema in schemas.values() for codec in descendants(schema.state)]
    kernels = {str(x) for y in used if isinstance(y, Either) and y.name for x in y.children}
    records = {}
    for record in (x for x in used if isinstance(x, Record)):
        records.setdefault(record.name, record)
    lines = [INTRODUCTION, "## Kinds\n", f"Every estimator has these tags: {tags(ESTIMATOR)}.\n"]
    lines += ["| Kind | Version | Class | Tags |", "| --- | --- | --- | --- |"]
    for name, schema in schemas.items():
        own = {tag: x for tag, x in schema.state.codecs.items() if x is not ESTIMATOR.get(tag)}
        lines.append(f"| `{schema.kind}` | {schema.version} | `{name}` | {tags(own)} |")
    for title, names in [("Kernels", kernels), ("Other records", records.keys() - kernels)]:
        lines += [f"\n## {title}\n", "| Record | Tags |", "| --- | --- |"]
        lines += [f"| `{name}` | {tags(records[name].codecs)} |" for name in sorted(names)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
