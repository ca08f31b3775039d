"""The surface that can be listed without scoring anything. Each function yields one line for each promise."""

import inspect
import re

import typer

import streamens
import streamens.cluster
from streamens.cli.app import app
from tests.cli.running import refusal
from tests.compatibility.stream import write_stream
from tests.config.reference import page


def commands():
    program = typer.main.get_command(app)
    yield from (f"streamens {name}" for name in program.context_settings["help_option_names"])
    for name, command in {"": program, **program.commands}.items():
        prefix = f"streamens {name}".strip()
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        yield " ".join([prefix, *("ARGUMENT..." if each.nargs < 0 else "ARGUMENT" for each in arguments)])
        for option in (each for each in command.params if each not in arguments):
            for spelling in option.opts + option.secondary_opts:
                yield f"{prefix} {spelling}" + ("" if option.is_flag else " VALUE")
                if option.multiple:
                    yield f"{prefix} {spelling} can be repeated"
                if spelling != option.opts[0]:
                    yield f"{prefix} {spelling} is {option.opts[0]}"


def configuration():
    """From the reference page: each key, its flag, and the words that it takes."""
    table = ""
    for line in page().splitlines():
        if heading := re.fullmatch(r"## `\[(.+)\]`", line):
            table = f"{heading[1]}."
        elif line.startswith("| `"):
            name, flag, values = (cell.strip(" `") for cell in line.split("|")[1:4])
            yield table + name
            yield from (f"{table}{name} = {choice}" for choice in re.findall(r'"[^"]+"', values))
            if flag:
                yield f"{table}{name} is set by {flag}"


def names(folder):
    """What the program offers in place of a name that it does not know."""
    source, config = write_stream(folder / "stream.jsonl"), folder / "names.toml"

    def offered(*arguments, settings=""):
        config.write_text(settings)
        message = refusal(*arguments, source, "--config", config)
        return re.search(r"(?i)choose from:? ([\w, -]+?)(, or |\.|$)", message.strip())[1].split(", ")

    classify = "replay", "--label", "outcome"
    regress = "replay", "--label", "amount", "--task", "regression"
    found = {
        "method": offered(*classify, "--method", "?"),
        "member": offered(*classify, "--member", "?"),
        "regression method": offered(*regress, "--method", "?"),
        "regression member": offered(*regress, "--member", "naive-bayes"),
        "detector": offered("replay", settings='anomaly.detectors = ["?"]'),
        "consensus": offered("replay", "--consensus", "?"),
        "cluster method": offered("replay", "--clusters", 2, "--cluster-method", "?"),
    }
    for member in found["member"]:
        settings = f'predict.parameters.{member}."?" = 1'
        found[f"parameter of {member}"] = offered(*classify, "--member", member, settings=settings)
    return [f"{kind}: {name}" for kind, each in found.items() for name in each]


def python():
    for module in (streamens, streamens.cluster):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path
            if inspect.isclass(thing):
                yield from _class_surface(path, thing, module)
            else:
                yield from _parameters(path, thing)


def _class_surface(path, cls, module):
    for base in cls.__mro__[1:-1]:
        package = base.__module__.partition(".")[0]
        if base.__name__ in module.__all__ or package in ("builtins", "river"):
            yield f"{path} derives from {base.__name__}"
    for name, member in inspect.getmembers(cls):
        function = member.fget if isinstance(member, property) else member
        is_ours = (getattr(function, "__module__", None) or "").startswith("streamens")
        if is_ours and name == "__init__":
            yield from _parameters(path, function)
        elif is_ours and not name.startswith("_"):
            yield f"{path}.{name}" + (" is a property" if isinstance(member, property) else "")
            yield from _parameters(f"{path}.{name}", function) if function is member else ()


def _parameters(path, function):
    """What a caller can rely on: a new optional parameter at the end changes none of these lines."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{path}() takes {each.name} at position {position}"
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            yield f"{path}() takes {each.name} by name"
        if each.kind == each.VAR_KEYWORD:
            yield f"{path}() takes any keywords"
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    required = [each.name for each in named if each.default is each.empty]
    yield f"{path}() needs only: {', '.join(required) or 'nothing'}"
