"""The manual as a site: `make docs`."""

project = "nodesmith.kube"
extensions = ["myst_parser", "sphinx_antsibull_ext"]
html_theme = "furo"
myst_heading_anchors = 3
suppress_warnings = ["misc.highlighting_failure"]
