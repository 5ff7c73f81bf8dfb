"""Sphinx's settings for the manual. `make docs` runs Doxygen first, for the C and C++ headers."""

from pathlib import Path

root = Path(__file__).resolve().parents[2]

project = "matmill"
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "autoapi.extension",
    "breathe",
    "myst_parser",
]
html_theme = "furo"
html_title = "matmill"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["manual.css"]
myst_heading_anchors = 4
default_role = "code"
highlight_language = "none"
smartquotes = False

# AutoAPI only parses the package, so it needs no build.
autoapi_dirs = [str(root / "python/matmill")]
autoapi_generate_api_docs = False
suppress_warnings = ["autoapi.python_import_resolution"]  # Imports for types alone form cycles.
napoleon_custom_sections = [("Options", "params_style")]

breathe_projects = {"matmill": root / "build-docs/xml"}
breathe_default_project = "matmill"
breathe_domain_by_extension = {"h": "c"}
