"""For MkDocs: take into the site what is not written out in this folder or in the source."""

import inspect
from pathlib import Path

import griffe
from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    """Add the files outside this folder that its pages link to."""
    for folder in "notebooks", "deploy":
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "tls" not in path.parts:  # Keys are never published.
                files.append(
                    File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=path)
                )
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../", "](")


class SpellOutOptions(griffe.Extension):
    """The reference is read from the source, where `takes` has yet to spell out `**options`."""

    def on_function_instance(self, *, func, **_):
        if not any(each.callable_path == "sweep.schema.takes" for each in func.decorators):
            return
        function = griffe.dynamic_import(func.path)
        func.parameters = griffe.Parameters(
            *(
                griffe.Parameter(
                    name,
                    kind=griffe.ParameterKind[each.kind.name.lower()],
                    default=None if each.default is each.empty else repr(each.default),
                )
                for name, each in inspect.signature(function).parameters.items()
            )
        )
        if func.docstring:
            func.docstring.value = function.__doc__
