"""A real Kubernetes cluster on one machine, for the demo and the tests. See docs/reference/lab.md."""

from .cluster import Lab
from .process import LabError

__all__ = ["Lab", "LabError"]
