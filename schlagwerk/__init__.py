"""Subject indexing for library catalogues. These names are the Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from indexing.errors import OrchestrationError, SchlagwerkError
    from indexing.explanation.report import Explanation
    from indexing.records import Record
    from indexing.results import Result
    from indexing.reviews import Choice, Review
    from orchestrator.inspection.findings import Inspection
    from orchestrator.ledger.desk import Pile
    from orchestrator.ledger.reviews import Sheet
    from schlagwerk.api import Schlagwerk
    from schlagwerk.work.status import Status

__all__ = [
    "Choice",
    "Explanation",
    "Inspection",
    "OrchestrationError",
    "Pile",
    "Record",
    "Result",
    "Review",
    "Schlagwerk",
    "SchlagwerkError",
    "Sheet",
    "Status",
]


def __getattr__(name: str) -> Any:
    """They are imported on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(
        import_module("indexing.errors" if name.endswith("Error") else "schlagwerk.api"), name
    )
