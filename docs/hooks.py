"""For MkDocs: take into the site the files outside this folder that its pages link to."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    for folder in "notebooks", "deploy":
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "tls" not in path.parts:  # Keys are never published.
                files.append(
                    File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=path)
                )
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../", "](")
