"""An author's Markdown, as HTML that asks nothing of a network."""

import mimetypes
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote

import mistune

from ...data.errors import InputError


class _Renderer(mistune.HTMLRenderer):
    def image(self, text: str, url: str, title: str | None = None) -> str:
        if not url.startswith("data:"):
            path, kind = Path(unquote(url)).expanduser(), mimetypes.guess_type(url)[0] or ""
            if not (kind.startswith("image/") and path.is_file()):
                raise InputError(
                    f'The image "{url}" is no picture file here. A report uses no network, so '
                    "save the picture, and give its path."
                )
            url = f"data:{kind};base64,{b64encode(path.read_bytes()).decode()}"
        return super().image(text, url, title)

    GOOD_DATA_PROTOCOLS = ("data:image/",)


def to_html(text: str) -> str:
    return str(mistune.create_markdown(renderer=_Renderer(escape=True), plugins=["table"])(text))
