"""The reference and the package agree on what is public."""

import pkgutil
import re

from support import ROOT

import ruletree as rt

REFERENCE = (ROOT / "docs/reference.md").read_text("utf-8")


def test_the_reference_shows_every_exported_name():
    assert set(re.findall(r"^::: ruletree\.(\w+)$", REFERENCE, re.MULTILINE)) == set(rt.__all__)


def test_every_member_that_the_reference_lists_exists():
    """mkdocstrings leaves an unknown member out without a word."""
    absent = []
    for path, options in re.findall(r"^::: (.*)\n((?:    .*\n)*)", REFERENCE, re.MULTILINE):
        public = pkgutil.resolve_name(path)
        known = {*dir(public)}
        for base in getattr(public, "__mro__", ()):
            known |= set(getattr(base, "__annotations__", ()))
        listed = re.findall(r"\w+", " ".join(re.findall(r"members: \[(.*?)\]", options)))
        absent += [f"{path}.{name}" for name in listed if name not in known]
    assert absent == []
