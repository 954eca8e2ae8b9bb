"""What a program may rely on. Lines are added to public_api.txt, and never changed or removed."""

import inspect
import re
from importlib import import_module

import typer
from support import ROOT

import ruletree as rt
from ruletree.cli.main import app

REFERENCE = re.findall(
    r"^::: (.*)\.(\w+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.MULTILINE
)
UNDOCUMENTED = r"_|set_\w+_request|(schema|target|model_)$"


def parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.name != "self":
            yield f"{name}({place}: {parameter.name}{default})"


def members(kind):
    for base in kind.__mro__:
        if base.__module__.startswith("ruletree"):
            names = {*vars(base), *inspect.get_annotations(base)}
            yield from (name for name in names if not re.match(UNDOCUMENTED, name))


def surface():
    for module, name in REFERENCE:
        public = getattr(import_module(module), name)
        yield name
        if inspect.isfunction(public) or hasattr(public, "get_params"):
            yield from parameters(name, public)
        for member in members(public) if inspect.isclass(public) else ():
            yield f"{name}.{member}"
            if inspect.isfunction(method := getattr(public, member, None)):
                yield from parameters(f"{name}.{member}", method)
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"ruletree {name} {parameter.opts[0]}" for parameter in command.params)


def test_the_public_surface_is_the_pinned_one():
    assert set(surface()) == set((ROOT / "tests/public_api.txt").read_text("utf-8").splitlines())


def test_the_reference_has_every_exported_name():
    assert {name for module, name in REFERENCE if module == "ruletree"} == set(rt.__all__)
