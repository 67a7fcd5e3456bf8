"""The names of the formats. Commands import this module for `--help`, so it must load quickly."""

FORMATS = ("text", "json", "junit", "sarif", "github", "html")
BASIC_FORMATS = ("text", "json")

# The longer suffix comes first.
FORMAT_BY_SUFFIX = {
    ".sarif.json": "sarif",
    ".sarif": "sarif",
    ".json": "json",
    ".xml": "junit",
    ".html": "html",
    ".htm": "html",
}
