"""A result in, an Altair chart out."""

from .quick_import import import_jsonschema

import_jsonschema()
