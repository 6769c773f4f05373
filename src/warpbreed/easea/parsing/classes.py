"""Parses the `User classes` section: the genome's class and those that it uses."""

import re
from typing import NamedTuple

from warpbreed.easea.parsing.sections import NAME, SourceText

GENOME, TREE_NODE = "GenomeClass", "GPNode"
_MAX_FIELDS = 2000
_CLASS = re.compile(rf"\s*+(?P<name>{NAME})\s*+\{{(?P<body>[^{{}}]*+)\}}\s*+;?")
_TYPE = re.compile(
    rf"\s*+(?P<static>static\s++)?(?P<type>(?:(?:un)?signed\s+|long\s+|short\s+)*"
    rf"{NAME}(?:::{NAME})*+(?:\s*+<[^;]*>)?)(?=\s*+[*A-Za-z_])"
)
_DECLARATOR = re.compile(
    rf"\s*+(?P<star>\*)?\s*+(?P<name>{NAME})\s*+(?P<sizes>(?:\[[^\[\]]++\]\s*+)*+)"
)


class EzField(NamedTuple):
    """One field of a class in a `.ez` file."""

    type: str
    name: str
    is_pointer: bool
    sizes: str  # array bounds as written, such as `[3][N]`
    is_static: bool
    line: int


class EzClass(NamedTuple):
    """One class of a `.ez` file's `User classes` section."""

    name: str
    fields: list[EzField]
    line: int

    @property
    def instance_fields(self) -> list[EzField]:
        return [field for field in self.fields if not field.is_static]


def read_classes(section: SourceText) -> list[EzClass]:
    """Return the section's classes, with the genome last."""
    code, pos, classes = section.blanked().rstrip(), 0, dict[str, EzClass]()
    if code.count(";") + code.count(",") + code.count("{") > _MAX_FIELDS:
        raise section.error(f"the classes have over {_MAX_FIELDS:,} fields. Use arrays.")
    while pos < len(code):
        if not (found := _CLASS.match(code, pos)):
            raise section.error(
                "expected a class, such as `GenomeClass { float x[10]; }`, without the word "
                "`class` and without methods.",
                _skip_space(code, pos),
            )
        if found["name"] in classes:
            raise section.error(f"{found['name']} is here twice. Rename one.", found.start("name"))
        body = SourceText(section.file, section.line_at(found.start("body")), found["body"])
        line, pos = section.line_at(found.start("name")), found.end()
        classes[found["name"]] = EzClass(found["name"], _read_fields(body), line)
    if GENOME not in classes:
        raise section.error("there is no GenomeClass. Add one: `GenomeClass { float x[10]; }`.")
    return sorted(classes.values(), key=lambda each: each.name == GENOME)


def _read_fields(body: SourceText) -> list[EzField]:
    fields, end = [], -1
    *statements, rest = body.code.split(";")
    for statement in statements:
        start, end = end + 1, end + 1 + len(statement)
        if not statement.strip():
            continue
        first, kind = _skip_space(body.code, start), _TYPE.match(statement)
        parts = statement[kind.end() :].split(",") if kind else [""]
        for part in parts:
            if not (kind and (found := _DECLARATOR.fullmatch(part))):
                raise body.error(
                    f"cannot read the field `{' '.join(statement.split()):.60}`. Write such as "
                    "`float a, b;`, `int v[N];` or `Node *p;`.",
                    first,
                )
            written = " ".join(kind["type"].split()), found["name"], bool(found["star"])
            sizes = " ".join(found["sizes"].split())
            fields.append(EzField(*written, sizes, bool(kind["static"]), body.line_at(first)))
    if rest.strip():
        raise body.error("this field lacks its `;`. Add it.", _skip_space(body.code, end + 1))
    return fields


def _skip_space(code: str, start: int) -> int:
    return len(code) - len(code[start:].lstrip())
